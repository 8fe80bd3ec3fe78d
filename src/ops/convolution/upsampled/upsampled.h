// Convolution of an image that nearest upsampling has doubled, computed from the original.
//
// The four copies of a pixel have the same product with a tap. So a GEMM multiplies each original
// pixel by each tap once, and a second kernel sums for each output the products that its window
// covers. That is a quarter of the arithmetic. The products stay in float32, and no weights are
// added together, so nothing is rounded sooner than in the ordinary convolution.
#pragma once

#include "ops/convolution/convolution.h"

namespace pumice::ops {

// Whether this is possible, and faster than upsampling. `original` are the sizes from which the
// convolution's input was upsampled.
bool can_skip_upsampling(const Device& device, const Convolution& convolution,
                         const Dims& original);

// Reads `original` in place of the convolution's input. It and `out` are dense and channels-last.
void convolve_upsampled(Device& device, const Convolution& convolution, const View& original,
                        const View& out);

}  // namespace pumice::ops
