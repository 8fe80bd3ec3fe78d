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

// Replaces `b` by the X for which A X = B. For X A = B, transpose both.
void solve_triangular(Device& device, const Triangle& a, const View& b);

}  // namespace pumice::ops
