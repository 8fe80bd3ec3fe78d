// Triangular solves (BLAS's TRSM). A matrix is [batch, rows, columns], with any strides.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// One triangle of square matrices. The other is never read, nor is a unit diagonal.
struct Triangle {
  View view;
  bool is_upper = false;
  bool has_unit_diagonal = false;
  bool is_conjugated = false;

  Triangle transposed() const {
    return {view.transposed(1, 2), !is_upper, has_unit_diagonal, is_conjugated};
  }
  Triangle adjoint() const {
    return {view.transposed(1, 2), !is_upper, has_unit_diagonal, !is_conjugated};
  }
};

// Solves A X = B. For X A = B, transpose all three. `x` may be `b` itself.
void solve_triangular(Device& device, const Triangle& a, const View& b, const View& x);

inline void solve_triangular(Device& device, const Triangle& a, const View& b) {
  solve_triangular(device, a, b, b);
}

}  // namespace pumice::ops
