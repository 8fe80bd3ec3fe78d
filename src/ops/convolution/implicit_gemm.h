// The two matrix products that every convolution and gradient is made of. Images are
// [group, image, channel, spatial...], and weights [group, filter, channel, window...]. Images may
// have more channels than the weight, which must then be zeros.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// Where the taps of each window lie: at output * stride - padding + tap * dilation.
struct WindowGeometry {
  Dims stride;
  Dims padding;
  Dims dilation;
};

// out = weight times the windows of `images`, plus a bias of [group, filter].
void implicit_gemm_fprop(Device& device, const View& images, const View& weight,
                         const std::optional<View>& bias, const WindowGeometry& geometry,
                         const View& out);

// The gradient of that weight, from `images` and the gradient of that output.
void implicit_gemm_wgrad(Device& device, const View& images, const View& gradient,
                         const WindowGeometry& geometry, const View& weight_gradient);

}  // namespace pumice::ops
