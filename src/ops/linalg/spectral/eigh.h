// The eigendecomposition of real symmetric and complex Hermitian matrices.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// All may have any strides.
struct Eigenpairs {
  View values;                  // [batch, n], real and ascending
  std::optional<View> vectors;  // [batch, n, n], as columns
  View info;                    // [batch], contiguous int32: 1 for a matrix that holds NaN
};

// Reads one triangle of `a`, which is [batch, n, n]. A matrix that is not finite gets NaN values.
void eigh(Device& device, const View& a, bool is_upper, const Eigenpairs& out);

}  // namespace pumice::ops
