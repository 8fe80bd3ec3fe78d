// Depthwise convolution, in which each filter reads one channel. As a GEMM it would leave the tiles
// nearly empty, so it has direct kernels of its own.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

bool is_depthwise(const Convolution& convolution);
void convolve_depthwise(Device& device, const Convolution& convolution, const View& out);

// Computes the weight's gradient. The windows slide over `input`, and `gradient` has a pixel for
// each window. For a transposed convolution, the caller swaps the two tensors.
void depthwise_wgrad(Device& device, const Convolution& convolution, const View& input,
                     const View& gradient, const View& weight_gradient);

}  // namespace pumice::ops
