// Householder QR with LAPACK's conventions. A matrix is [batch, rows, columns] and `tau` is
// [batch, reflectors], with any strides, though column-major matrices are the fastest.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// Factors `a` into `factors`, which may be `a` itself: R on and above the diagonal, and the
// min(rows, columns) reflectors below it.
void geqrf(Device& device, const View& a, const View& factors, const View& tau);

// Writes the leading columns of Q, of which `q` has at least as many as `tau` has reflectors.
// `q` must not overlap `factors`.
void orgqr(Device& device, const View& factors, const View& tau, const View& q);

// A = Q R. Q has either min(rows, columns) columns or all, and R as many rows. Neither may overlap
// `a`. A small matrix takes one dispatch.
void qr(Device& device, const View& a, const std::optional<View>& q, const View& r);

// How Q multiplies.
struct Reflection {
  bool is_on_left = true;
  bool is_adjoint = false;
};

// Replaces `c` by its product with Q, which is square and has the rows of `factors`.
void ormqr(Device& device, const View& factors, const View& tau, Reflection how, const View& c);

}  // namespace pumice::ops
