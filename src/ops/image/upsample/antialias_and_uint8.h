// Antialiased resizing and uint8 resizing, as separable passes with precomputed weights, as in
// Pillow. uint8 is interpolated in fixed point and rounded after each axis, as on the CPU.
#pragma once

#include "ops/image/upsample/upsample.h"

namespace pumice::ops {

// The views are (batch, channels, height, width), and not empty.
void upsample_antialias_or_uint8(Device& device, const View& input, const Resizing& resizing,
                                 const View& out);
void upsample_antialias_backward(Device& device, const View& grad_out, const Resizing& resizing,
                                 const View& grad_in);

}  // namespace pumice::ops
