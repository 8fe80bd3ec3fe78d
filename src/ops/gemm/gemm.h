// The matrix engine's one problem, to which matmul and convolution both reduce:
//   out[batch, row, column] = alpha * sum over k of a[batch, row, k] * b[batch, column, k]
//                             + beta * addend[batch, row, column]
#pragma once

#include <optional>

#include "ops/gemm/epilogue/output.h"

namespace pumice::ops {

// The windows of an image as a matrix that is never stored: a line for each output pixel of each
// image, and a k for each channel at each tap of the window.
struct Im2col {
  Dims window;
  Dims stride;
  Dims padding;   // may be negative
  Dims dilation;  // negative for a mirrored window
  Dims output_sizes;
  bool channels_are_innermost = false;  // in k; otherwise the taps are
  bool is_transposed = false;           // lines and k change places

  // Whether each window is the one pixel at its own place.
  bool is_pointwise_on(const Dims& image_sizes) const {
    return window.product() == 1 && stride.product() == 1 && output_sizes == image_sizes &&
           padding == Dims::filled(padding.size(), 0);
  }
};

// Weights that are decoded as they are read. Their lines are whole, aligned runs of bytes.
//   8 bits: int8.
//   4 bits: two to a byte, the first in the high half. q stands for (q - 8) * scale + zero.
struct Quantization {
  int bits;
  int64_t group = 0;  // the weights of a line that share a scale: a power of two from 32
  std::optional<View> groups = {};  // contiguous [group, line, (scale, zero)]
};

// One side of a product: [batch, line, k], or with patches [batch, image, channel, spatial...].
struct GemmOperand {
  View view;
  std::optional<Im2col> im2col = std::nullopt;
};

struct Gemm {
  GemmOperand a;
  GemmOperand b;
  int64_t k;
  Output out;
  std::optional<Quantization> quantization = std::nullopt;  // of b
  bool allows_bf16x3 = false;                               // in the place of float32

  DType dtype() const { return a.view.dtype; }
  bool has_im2col() const { return a.im2col || b.im2col; }
};

void run_gemm(Device& device, const Gemm& gemm);

}  // namespace pumice::ops
