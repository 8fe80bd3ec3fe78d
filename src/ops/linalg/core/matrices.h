// Views and small operations on batches of matrices, which are [batch, rows, columns].
#pragma once

#include "ops/core/view.h"

namespace pumice::ops::linalg {

inline int64_t batches_of(const View& matrix) { return matrix.sizes[0]; }
inline int64_t rows_of(const View& matrix) { return matrix.sizes[1]; }
inline int64_t columns_of(const View& matrix) { return matrix.sizes[2]; }

inline View block(const View& matrix, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  return matrix.narrowed(1, row, rows).narrowed(2, column, columns);
}

// All that lies from this row and column on.
inline View trailing(const View& matrix, int64_t row, int64_t column) {
  return block(matrix, row, column, rows_of(matrix) - row, columns_of(matrix) - column);
}

inline View diagonal_of(const View& matrix) {
  View view = matrix.selected(2, 0);
  view.sizes[1] = std::min(rows_of(matrix), columns_of(matrix));
  view.strides[1] += matrix.strides[2];
  return view;
}

// Where a recursive algorithm divides `count` columns. The first part is a whole number of panels.
inline int64_t split_of(int64_t count) { return power_of_two_within(count - 1); }

// Column-major scratch, whose columns are aligned for GEMM's vector loads.
class ScratchMatrix {
 public:
  ScratchMatrix(Device& device, DType dtype, const Dims& sizes)
      : scratch_(device, dtype, {sizes[0], sizes[2], round_up(sizes[1], max_vector_width(dtype))}),
        view_(scratch_.view().narrowed(2, 0, sizes[1]).transposed(1, 2)) {}

  const View& view() const { return view_; }

 private:
  Scratch scratch_;
  View view_;
};

// Throws unless `view` has this dtype and these sizes.
void expect_shape(const View& view, DType dtype, const Dims& sizes, const char* name);

void copy_unless_same(Device& device, const View& from, const View& to);
void set_identity(Device& device, const View& matrix);

// c -= a @ b, at full precision.
void subtract_product(Device& device, const View& a, const View& b, const View& c,
                      bool conjugates_a = false, bool conjugates_b = false);

}  // namespace pumice::ops::linalg
