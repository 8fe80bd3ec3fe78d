// Convolution in which each filter reads one channel. It would leave the matrix engine's tiles
// nearly empty, so it has a kernel of its own.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

bool is_depthwise(const Convolution& convolution);
void convolve_depthwise(Device& device, const Convolution& convolution, const View& out);

// The gradient of the weight, from the images that its windows read and from those that they make.
void depthwise_wgrad(Device& device, const Convolution& convolution, const View& input,
                     const View& gradient, const View& weight_gradient);

}  // namespace pumice::ops
