// Converts NCHW images to channels-last (NHWC), so that implicit GEMM can use 16-byte vector loads.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// A view of [group, image, channel, spatial...]. Where a copy pays for itself, it is a
// channels-last copy whose channels are zero-padded to whole vectors. Otherwise it is the original.
class ChannelsLastImages {
 public:
  // `multiply_adds` is the work of the GEMMs that will read the images. A pointwise convolution can
  // also load vectors along the pixels, so it may need no copy.
  ChannelsLastImages(Device& device, const View& grouped, int64_t multiply_adds, bool is_pointwise);

  const View& view() const { return view_; }

 private:
  View view_;
  std::optional<Scratch> copy_;
};

}  // namespace pumice::ops
