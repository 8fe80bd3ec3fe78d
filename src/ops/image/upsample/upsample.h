// Resizes signals, images and volumes.
#pragma once

#include <array>
#include <optional>

#include "ops/core/view.h"
#include "ops/image/upsample/filter.h"

namespace pumice::ops {

struct Resizing {
  Filter filter = Filter::kNearest;

  // Whether outputs are placed by their index alone, and not by their centres. This is
  // align_corners for the filters that blend, and what tells "nearest" from "nearest-exact".
  bool from_corners = false;

  // Of each spatial dimension, outermost first. Without one, the ratio of the sizes is used.
  std::array<std::optional<double>, 3> scale_factors;

  // Whether the filter is widened to cover all the input when that shrinks. Only for images.
  bool antialias = false;
};

// The views are (batch, channels, one to three spatial dimensions), of one dtype. Either may be
// the larger. Of integers, the filters that blend take only uint8 images.
void upsample(Device& device, const View& input, const Resizing& resizing, const View& out);

void upsample_backward(Device& device, const View& grad_out, const Resizing& resizing,
                       const View& grad_in);

}  // namespace pumice::ops
