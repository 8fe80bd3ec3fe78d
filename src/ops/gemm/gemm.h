// The batched GEMM problem, to which matmul and convolution both reduce:
//   out[batch, m, n] = alpha * sum over k of a[batch, m, k] * b[batch, n, k]
//                      + beta * addend[batch, m, n]
// B is indexed as N x K, so that the same code can load either operand. "MN" means M for A, and N
// for B. An operand is K-major if consecutive k are adjacent in memory.
#pragma once

#include <optional>

#include "gpu/base/arithmetic.h"
#include "ops/gemm/epilogue/output.h"
#include "ops/quantized/format.h"

namespace pumice::ops {

// Implicit im2col: the windows of an image, addressed as a matrix that is never stored. MN runs
// over the output pixels of all images. K runs over the channels at each tap of the window.
struct Im2col {
  Dims window;
  Dims stride;
  Dims padding;   // may be negative
  Dims dilation;  // negative for a mirrored window
  Dims output_sizes;
  bool channels_are_innermost = false;  // whether k walks channels first, or taps first
  bool is_transposed = false;           // MN and K change places, for wgrad
  int64_t padding_value = 0;            // only int8 may have another

  // Whether this is a 1x1 window without stride or padding, so that im2col changes nothing.
  bool is_pointwise_on(const Dims& image_sizes) const {
    return window.product() == 1 && stride.product() == 1 && output_sizes == image_sizes &&
           padding == Dims::filled(padding.size(), 0);
  }
};

// A or B. The view is [batch, mn, k], or with im2col [batch, image, channel, spatial...].
struct GemmOperand {
  View view;
  std::optional<Im2col> im2col = std::nullopt;
  int ragged_dim =
      0;  // 1 or 2 if groups start anywhere along it, so that no vector may run along it

  // B may be quantized weights, which are decoded as they are loaded. Each batch of its view then
  // has all the bytes, aligned to 16. The weight's rows run along K, which is whole packs, or along
  // MN if it is transposed.
  std::optional<Quantization> quantization = std::nullopt;
  bool is_transposed = false;
};

// A grouped GEMM: a vector of integers on the device says which parts of the operands meet.
struct Grouping {
  enum class Kind : uint8_t {
    kOffsetsAlongM,  // A and the output have one batch. Batch g of B takes rows up to offset g.
    kOffsetsAlongK,  // Batch g sums over K from offset g - 1 to offset g.
    kIndicesOfB,     // Batch i takes the batch of B that index i names.
  };

  Kind kind;
  View values;
};

struct Gemm {
  GemmOperand a;
  GemmOperand b;
  int64_t k;
  Output out;
  bool allows_bf16x3 = false;                       // see GemmPolicy
  bool allows_float16_sums = false;                 // likewise
  std::optional<Grouping> grouping = std::nullopt;  // see grouped/grouped.h

  DType dtype() const { return a.view.dtype; }
  bool is_int8() const { return a.view.dtype == DType::kInt8 && b.view.dtype == DType::kInt8; }
  bool has_im2col() const { return a.im2col || b.im2col; }
  bool has_grouping(Grouping::Kind kind) const { return grouping && grouping->kind == kind; }

  // The rows of A that meet one batch of B, on average.
  int64_t rows_per_matrix() const {
    if (!has_grouping(Grouping::Kind::kOffsetsAlongM)) return out.m();
    return divide_up(out.m(), b.view.sizes[0]);
  }

  // The part of K that one batch sums over, on average.
  int64_t k_per_batch() const {
    return has_grouping(Grouping::Kind::kOffsetsAlongK) ? divide_up(k, out.batches()) : k;
  }
};

void run_gemm(Device& device, const Gemm& gemm);

}  // namespace pumice::ops
