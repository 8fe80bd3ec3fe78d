// LU factorisation with partial pivoting, as LAPACK's getrf stores it, and what is built on it.
// A matrix is [batch, rows, columns], with any strides. Outputs must not overlap inputs.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct LuFactors {
  View lu;      // U, and L below the diagonal
  View pivots;  // int32, [batch, min(rows, columns)], counted from 1
};

// `info` gets the place of U's first zero on the diagonal, counted from 1, or 0.
void lu_factor(Device& device, const View& a, bool pivots_rows, const LuFactors& factors,
               const View& info);

// Which of A's kin a solve takes.
struct LuForm {
  bool is_transposed = false;
  bool is_conjugated = false;
};

// Solves A X = B. A pivot that is out of range is reported.
void lu_solve(Device& device, const LuFactors& factors, LuForm form, const View& b, const View& x);

// lu_factor and lu_solve. Small systems take one dispatch, as they do in the next two.
void solve(Device& device, const View& a, const View& b, const View& x, const LuFactors& factors,
           const View& info);

void invert(Device& device, const View& a, const View& inverse, const View& info);

// With `log_modulus`, `value` gets only the sign.
struct Determinant {
  View value;
  std::optional<View> log_modulus = {};
};

void determinant(Device& device, const View& a, const Determinant& result,
                 const LuFactors& factors);

// The P, and the L and U, of A = P L U.
void unpack_pivots(Device& device, const View& pivots, const View& permutation);
void unpack_triangles(Device& device, const View& lu, const View& lower, const View& upper);

}  // namespace pumice::ops
