// Which layers the few-channel kernels take from implicit GEMM.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

// `windows` has a pixel for each window: it is the output, or a transposed convolution's input.
bool prefers_direct_fprop(Device& device, const Convolution& convolution, const View& windows);
bool prefers_direct_wgrad(Device& device, const Convolution& convolution, const View& windows);

}  // namespace pumice::ops
