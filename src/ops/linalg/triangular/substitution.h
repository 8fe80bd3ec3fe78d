// What the triangular, Cholesky and LU solves share: row exchanges, and forward and back
// substitution. Small systems take one dispatch, and large ones recurse on GEMM.
#pragma once

#include <optional>

#include "ops/linalg/triangular/triangular.h"

namespace pumice::ops::linalg {

// The system P L U X = B, or L U P^T X = B. Any factor may be missing, but not both triangles.
struct Factors {
  std::optional<Triangle> lower = {};
  std::optional<Triangle> upper = {};  // in the same memory as `lower`
  std::optional<View> pivots = {};
  bool permutes_result = false;  // the second form
};

// Without `b`, it is the identity. `x` may be `b` itself only where there are no pivots.
void substitute(Device& device, const Factors& factors, const std::optional<View>& b,
                const View& x);

// to = P^T from, or P from if it `undoes`. Without `from`, it is the identity.
void permute_rows(Device& device, const View& pivots, bool undoes, const std::optional<View>& from,
                  const View& to);

}  // namespace pumice::ops::linalg
