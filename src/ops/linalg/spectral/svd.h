// The singular value decomposition, A = U diag(S) Vh.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// For matrices of m x n, with k the smaller of the two. All may have any strides.
struct SingularVectors {
  View u;   // [batch, m, k or m]
  View vh;  // [batch, k or n, n]
};

struct Svd {
  View values;  // [batch, k], real and descending
  std::optional<SingularVectors> vectors;
  View info;  // [batch], contiguous int32: LAPACK's -4 for a matrix that holds NaN
};

// `a` is [batch, m, n]. A matrix that is not finite gets NaN results.
void svd(Device& device, const View& a, const Svd& out);

}  // namespace pumice::ops
