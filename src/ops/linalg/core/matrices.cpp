#include "ops/linalg/core/matrices.h"

#include "ops/elementwise/elementwise.h"
#include "ops/gemm/complex_matmul.h"

namespace pumice::ops::linalg {

void expect_shape(const View& view, DType dtype, const Dims& sizes, const char* name) {
  if (view.dtype != dtype) fail(name, " must be ", name_of(dtype), ", not ", name_of(view.dtype));
  if (view.sizes != sizes) fail("the sizes of ", name, " do not match the matrix");
}

void copy_unless_same(Device& device, const View& from, const View& to) {
  if (!from.is_same_as(to)) copy(device, from, to);
}

void set_identity(Device& device, const View& matrix) {
  fill(device, matrix, 0);
  fill(device, diagonal_of(matrix), 1);
}

void subtract_product(Device& device, const View& a, const View& b, const View& c,
                      bool conjugates_a, bool conjugates_b) {
  if (c.count() == 0) return;
  complex_matmul(
      device, a, b, c,
      {.conjugate_a = conjugates_a, .conjugate_b = conjugates_b, .bias = c, .alpha = -1});
}

}  // namespace pumice::ops::linalg
