// A GEMM's output and its epilogue (alpha, beta, addend and scales), bound for epilogue.glsl.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct Epilogue {
  std::optional<View> addend;  // has the output's sizes, and may be the output itself
  Scalar alpha = 1;
  Scalar beta = 1;
  std::optional<View> column_scales = {};  // per-column factors, applied with alpha
};

struct Output {
  // The view is [batch, m, n]. Either M or N may span several dimensions, as an image's pixels do;
  // M spans `row_rank` of them. Stores are fastest if adjacent columns are adjacent in memory.
  View view;
  Epilogue epilogue = {};
  int row_rank = 1;

  int64_t batches() const { return view.sizes[0]; }
  int64_t n() const { return view.sizes.from(1 + row_rank).product(); }
  int64_t m() const { return Dims(std::span(view.sizes).subspan(1, row_rank)).product(); }

  // Whether `width` adjacent columns can be stored as one vector.
  bool can_store_vectors(int64_t width) const;

  // Swaps M and N. The view must have three dimensions, and there must be no column scales.
  Output transposed() const;
};

// `width` is the number of adjacent columns that a thread stores at a time.
void bind_output(Launch& launch, const Output& out, int64_t width);

}  // namespace pumice::ops
