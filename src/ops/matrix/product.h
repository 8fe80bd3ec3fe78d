// The matrix engine's one problem, to which matmul and convolution both reduce:
//   out[batch, row, column] = alpha * sum over k of a[batch, row, k] * b[batch, column, k]
//                             + beta * addend[batch, row, column]
#pragma once

#include <optional>

#include "ops/matrix/output.h"

namespace pumice::ops {

// The windows of an image as a matrix that is never stored: a line for each output pixel of each
// image, and a k for each channel at each tap of the window.
struct Patches {
  Dims window;
  Dims stride;
  Dims padding;   // may be negative
  Dims dilation;  // negative for a mirrored window
  Dims output_sizes;
  bool channels_are_innermost = false;  // in k; otherwise the taps are
  bool is_transposed = false;           // lines and k change places

  // Whether each window is the one pixel at its own place.
  bool are_pixels_of(const Dims& image_sizes) const {
    return window.product() == 1 && stride.product() == 1 && output_sizes == image_sizes &&
           padding == Dims::filled(padding.size(), 0);
  }
};

// One side of a product: [batch, line, k], or with patches [batch, image, channel, spatial...].
struct Factor {
  View view;
  std::optional<Patches> patches = std::nullopt;
};

struct Product {
  Factor a;
  Factor b;
  int64_t depth;
  Output out;
};

void multiply(Device& device, const Product& product);

}  // namespace pumice::ops
