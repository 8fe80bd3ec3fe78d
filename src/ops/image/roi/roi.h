// Pools regions of interest (RoIs) of an image into grids of bins, as torchvision does: RoIPool of
// Fast R-CNN, RoIAlign of Mask R-CNN, and their position-sensitive forms from R-FCN.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct RoiPooling {
  enum class Method : uint8_t {
    kAlign,    // the mean of some bilinear samples
    kMaximum,  // of whole pixels
    kMean,     // likewise
  };

  Method method;
  double scale = 1;  // spatial_scale: from the boxes' coordinates to pixels

  // Whether each bin of a box's output reads a channel of its own, in row-major order.
  bool is_position_sensitive = false;

  // For kAlign.
  int64_t samples = 0;      // sampling_ratio; if not positive, about one sample a pixel
  bool is_aligned = false;  // whether pixels have their centres at half-integer coordinates

  // For kMaximum: each bin's pixel, or -1. It is contiguous int32, and has the output's sizes.
  std::optional<View> argmax = {};
};

// `input` is (batch, channels, height, width) and `out` is (boxes, channels, rows, columns). A box
// is five numbers: its image, then left, top, right and bottom. An image that does not exist is
// reported. All have one float dtype.
void pool_rois(Device& device, const View& input, const View& boxes, const RoiPooling& pooling,
               const View& out);

// The gradient is accumulated with atomic adds, so it is not deterministic.
void pool_rois_backward(Device& device, const View& grad_out, const View& boxes,
                        const RoiPooling& pooling, const View& grad_in);

}  // namespace pumice::ops
