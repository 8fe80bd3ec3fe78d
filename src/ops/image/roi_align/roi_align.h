// Pools boxes of an image into grids of bins, each the mean of some bilinear samples (Mask R-CNN).
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

struct RoiSampling {
  double scale = 1;         // from the boxes' coordinates to pixels
  int64_t samples = 0;      // along each side of a bin; if not positive, about one a pixel
  bool is_aligned = false;  // whether pixels have their centres at half-integer coordinates
};

// `input` is (batch, channels, height, width) and `out` is (boxes, channels, rows, columns). A box
// is five numbers: its image, then left, top, right and bottom. An image that does not exist is
// reported. All have one float dtype.
void roi_align(Device& device, const View& input, const View& boxes, const RoiSampling& sampling,
               const View& out);

// Its sums are atomic, so their rounding may vary.
void roi_align_backward(Device& device, const View& grad_out, const View& boxes,
                        const RoiSampling& sampling, const View& grad_in);

}  // namespace pumice::ops
