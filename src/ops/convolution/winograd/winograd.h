// 3x3 convolution with stride 1, or its transpose, by Winograd's F(2x2, 3x3): 16 multiplications
// for each *tile* of 2x2 outputs, and not 36. The images and the weight are transformed, a batch of
// 16 float32 GEMMs multiplies them, and the products are transformed back.
//
// The transforms only add, subtract and halve, so small whole numbers stay exact. An output depends
// only on its own window, but an infinity there may meet itself with the other sign, and give NaN.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

// Returns false, having queued nothing, where implicit GEMM is the only way or the faster one.
bool try_winograd(Device& device, const Convolution& convolution, const View& out);

}  // namespace pumice::ops
