// Upsampling and downsampling (torch.nn.functional.interpolate) in one to three dimensions, and the
// backward pass.
#pragma once

#include <array>
#include <optional>

#include "ops/core/view.h"
#include "ops/image/upsample/filter.h"

namespace pumice::ops {

struct Resizing {
  Filter filter = Filter::kNearest;

  // Whether outputs are placed by their index alone, and not by their centres. This is
  // align_corners for linear and cubic, and what tells "nearest" from "nearest-exact".
  bool from_corners = false;

  // The scale factor of each spatial dimension, outermost first. Without one, the ratio of the
  // sizes is used.
  std::array<std::optional<double>, 3> scale_factors;

  // Whether downsampling widens the filter to cover all the input. Only 2-D resizing supports it.
  bool antialias = false;
};

// The views are (batch, channels, one to three spatial dimensions), of one dtype. Either may be the
// larger. Nearest takes any dtype; the only integers that other filters take are 2-D uint8.
void upsample(Device& device, const View& input, const Resizing& resizing, const View& out);

void upsample_backward(Device& device, const View& grad_out, const Resizing& resizing,
                       const View& grad_in);

}  // namespace pumice::ops
