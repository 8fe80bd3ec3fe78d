// Direct convolution, for layers with too few channels or filters to fill the tiles of a GEMM.
// A workgroup stages a tile of the images in shared memory once, and every tap reads it there.
//
// Each function returns false, and queues nothing, where implicit GEMM is the better choice.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

bool try_few_channel_convolution(Device& device, const Convolution& convolution, const View& out);

// The windows slide over `input`, and `gradient` has a pixel for each window. For a transposed
// convolution, the caller swaps the two tensors.
bool try_few_channel_wgrad(Device& device, const Convolution& convolution, const View& input,
                           const View& gradient, const View& weight_gradient);

}  // namespace pumice::ops
