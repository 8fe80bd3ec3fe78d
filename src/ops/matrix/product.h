// The matrix engine's one problem, to which matmul and convolution both reduce:
//   out[batch, row, column] = alpha * sum over k of a[batch, row, k] * b[batch, column, k]
//                             + beta * addend[batch, row, column]
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// The windows of an image as a matrix that is never stored: a line for each output pixel of each
// image, and a k for each channel at each tap of the window.
struct Patches {
  Dims window;
  Dims stride;
  Dims padding;
  Dims dilation;
  Dims output_sizes;
  bool channels_are_innermost;  // in k; otherwise the taps are
};

// One side of a product: [batch, line, k], or with patches [batch, image, channel, spatial...].
struct Factor {
  View view;
  std::optional<Patches> patches = std::nullopt;
};

struct Epilogue {
  std::optional<View> addend;  // with the output's sizes; it may be the output itself
  Scalar alpha = 1;
  Scalar beta = 1;
};

struct Product {
  Factor a;
  Factor b;
  int64_t depth;

  // [batch, row, column], or [batch, row, image, pixel] where a column is a pixel of an image.
  // Neighbouring columns should be neighbours in memory.
  View out;
  Epilogue epilogue;

  int64_t batches() const { return out.sizes[0]; }
  int64_t rows() const { return out.sizes[1]; }
  int64_t columns() const { return out.sizes.from(2).product(); }
};

void multiply(Device& device, const Product& product);

}  // namespace pumice::ops
