// torchvision's RoIAlign (Mask R-CNN) and its backward pass: pools boxes of an image into grids of
// bins, each the mean of some bilinear samples.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

struct RoiSampling {
  double scale = 1;         // spatial_scale: from the boxes' coordinates to pixels
  int64_t samples = 0;      // sampling_ratio; if not positive, about one sample a pixel
  bool is_aligned = false;  // whether pixels have their centres at half-integer coordinates
};

// `input` is (batch, channels, height, width) and `out` is (boxes, channels, rows, columns). A box
// is five numbers: its image, then left, top, right and bottom. An image that does not exist is
// reported. All have one float dtype.
void roi_align(Device& device, const View& input, const View& boxes, const RoiSampling& sampling,
               const View& out);

// The gradient is accumulated with atomic adds, so it is not deterministic.
void roi_align_backward(Device& device, const View& grad_out, const View& boxes,
                        const RoiSampling& sampling, const View& grad_in);

}  // namespace pumice::ops
