// Deformable convolution, v1 and v2, as in torchvision. Each tap samples the image bilinearly at an
// offset of its own. Those samples, the columns, are stored a chunk of pixels at a time, and meet
// the weights in a GEMM. 16-bit types compute in float32, and are rounded once.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// All views have one float dtype.
struct DeformableConvolution {
  View input;                // (batch, channels, height, width)
  View weight;               // (filters, channels of a group, window height, window width)
  View offset;               // (batch, offset groups x taps x {y, x}, rows, columns)
  std::optional<View> mask;  // (batch, offset groups x taps, rows, columns): scales each sample
  Dims stride;               // these three are y, then x
  Dims padding;
  Dims dilation;
  int64_t groups = 1;
  int64_t offset_groups = 1;

  // (batch, filters, rows, columns). Throws unless the above fit together.
  Dims output_sizes() const;
};

// Each is contiguous.
struct DeformableGradients {
  View input;
  View weight;
  View offset;
  std::optional<View> mask;
  View bias;
};

// `out` is contiguous.
void deform_conv(Device& device, const DeformableConvolution& convolution, const View& bias,
                 const View& out);

// `grad_out` is contiguous. The gradients of the input, offset and mask are accumulated with atomic
// adds, so they are not deterministic.
void deform_conv_backward(Device& device, const DeformableConvolution& convolution,
                          const View& grad_out, const DeformableGradients& gradients);

}  // namespace pumice::ops
