// Depthwise kernels in which a thread takes a strip of adjacent columns, so that it loads an input
// once for all the taps that meet it. They need one filter a channel, and no dilation.
//
// Each function returns false, and queues nothing, where a thread should have just one pixel.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

bool try_depthwise_in_strips(Device& device, const Convolution& convolution, const View& out);

// The arguments are those of depthwise_wgrad.
bool try_depthwise_wgrad_in_strips(Device& device, const Convolution& convolution,
                                   const View& input, const View& gradient,
                                   const View& weight_gradient);

}  // namespace pumice::ops
