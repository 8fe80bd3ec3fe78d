// Images in a layout from which the matrix engine loads 16 bytes at a time.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// [group, image, channel, spatial...]. Where that pays, it is a channels-last copy, with channels
// of zeros added to make whole runs.
class ChannelsLastImages {
 public:
  // `products` counts the multiplications that will read them. Windows that are the pixels
  // themselves can be read along the planes too.
  ChannelsLastImages(Device& device, const View& grouped, int64_t multiply_adds, bool is_pointwise);

  const View& view() const { return view_; }

 private:
  View view_;
  std::optional<Scratch> copy_;
};

}  // namespace pumice::ops
