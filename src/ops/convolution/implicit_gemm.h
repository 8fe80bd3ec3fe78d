// Convolution as implicit GEMM: im2col happens as the tiles are loaded. dgrad is fprop with a
// mirrored window. Images are [group, image, channel, spatial...], and weights [group, filter,
// channel, window...]. Images may have more channels than the weight; the extra ones must be zeros.
// The im2col indexing itself is in ops/gemm/operands/im2col.glsl.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// A tap of a window reads the input at output * stride - padding + tap * dilation.
struct WindowGeometry {
  Dims stride;
  Dims padding;
  Dims dilation;
  int64_t padding_value = 0;
};

// out = weight * im2col(images) + bias, where the bias is [group, filter].
void implicit_gemm_fprop(Device& device, const View& images, const View& weight,
                         const std::optional<View>& bias, const WindowGeometry& geometry,
                         const View& out);

// Computes the weight's gradient from fprop's `images` and the gradient of its output.
void implicit_gemm_wgrad(Device& device, const View& images, const View& gradient,
                         const WindowGeometry& geometry, const View& weight_gradient);

}  // namespace pumice::ops
