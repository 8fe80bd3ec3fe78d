// Householder reductions of square matrices to real tridiagonal and bidiagonal form. Each
// reflector takes one dispatch, which also applies the one before it.
#pragma once

#include "ops/linalg/spectral/tridiagonal/tridiagonal.h"

namespace pumice::ops::spectral {

// Unitary matrices of n x n, as ormqr takes them. They start as the identity.
class Reflectors {
 public:
  Reflectors(Device& device, DType dtype, int64_t batch, int64_t n);

  View vectors() const { return columns_.view().transposed(1, 2); }
  const View& tau() const { return tau_.view(); }

 private:
  Scratch columns_;
  Scratch tau_;
};

// Both take matrices as contiguous [batch, column, row], scaled to about 1, and destroy them.

// A = Q T Q^H, for a Hermitian A of which both triangles are given.
void tridiagonalize(Device& device, const View& columns, const Tridiagonal& t, const Reflectors& q);

// A = Q B P^H, with B upper bidiagonal. `sides` gets each Q, and then the conjugate of each P.
// `golub_kahan` gets a zero diagonal, and beside it B's two diagonals interleaved.
void bidiagonalize(Device& device, const View& columns, const Tridiagonal& golub_kahan,
                   const Reflectors& sides);

// The length to which bidiagonalize() wants columns padded.
int64_t padded_length(DType dtype, int64_t n);

}  // namespace pumice::ops::spectral
