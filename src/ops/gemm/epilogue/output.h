// Where a product's sums go. epilogue.glsl is the other half.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct Epilogue {
  std::optional<View> addend;  // with the output's sizes; it may be the output itself
  Scalar alpha = 1;
  Scalar beta = 1;
  std::optional<View> column_scales = {};  // which multiply the sums, as alpha does
};

struct Output {
  // [batch, row, column], where either the row or the column may be several dimensions, as a pixel
  // of an image is. Neighbouring columns should be neighbours in memory.
  View view;
  Epilogue epilogue = {};
  int row_rank = 1;

  int64_t batches() const { return view.sizes[0]; }
  int64_t n() const { return view.sizes.from(1 + row_rank).product(); }
  int64_t m() const { return Dims(std::span(view.sizes).subspan(1, row_rank)).product(); }

  // Whether `length` neighbouring columns can be stored at once.
  bool can_store_vectors(int64_t width) const;

  // Only for three dimensions, and no column scales.
  Output transposed() const;
};

// `run` is the number of neighbouring columns that a thread has.
void bind_output(Launch& launch, const Output& out, int64_t width);

}  // namespace pumice::ops
