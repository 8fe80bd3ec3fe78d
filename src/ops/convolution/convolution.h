// Convolution in one to three spatial dimensions.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct Convolution {
  View input;   // [image, channel, spatial...]
  View weight;  // [filter, channel of its group, window...]
  std::optional<View> bias;
  Dims stride;
  Dims padding;
  Dims dilation;
  int64_t groups = 1;
};

// `out` is [image, filter, spatial...].
void convolve(Device& device, const Convolution& convolution, const View& out);

}  // namespace pumice::ops
