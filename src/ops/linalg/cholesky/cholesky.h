// The Cholesky factorisation of Hermitian positive definite matrices, and solves with it.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// Reads one triangle of `a`, and zeroes the other one of `factor`, which may be `a` itself. `info`
// gets the order of the first leading minor that is not positive definite, or 0.
void cholesky(Device& device, const View& a, bool is_upper, const View& factor, const View& info);

// Solves A X = B, given A's factor. Without `b`, X is the inverse.
void cholesky_solve(Device& device, const View& factor, bool is_upper, const std::optional<View>& b,
                    const View& x);

}  // namespace pumice::ops
