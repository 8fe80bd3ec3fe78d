// The eigenproblem of real symmetric tridiagonal matrices. Neither method waits for the device, and
// both take a number of steps that does not depend on the data.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops::spectral {

// Its elements must be finite, and its norm from 1 to about a million, or zero.
class Tridiagonal {
 public:
  Tridiagonal(Device& device, DType dtype, int64_t batch, int64_t n)
      : both_(device, dtype, {2, batch, n}) {}

  // Each is contiguous [batch, n]. The last element off the diagonal is not used.
  View diagonal() const { return both_.view().selected(0, 0); }
  View off_diagonal() const { return both_.view().selected(0, 1); }

 private:
  Scratch both_;
};

struct OwnedView {
  Scratch memory;
  View view;
};

// Both write the lowest eigenvalues, ascending, to `values`, which is contiguous [batch, count].

void bisect(Device& device, const Tridiagonal& t, const View& values);

// Returns their eigenvectors, as [batch, n, count]. The matrices are too large to be one leaf.
OwnedView divide_and_conquer(Device& device, const Tridiagonal& t, const View& values);

}  // namespace pumice::ops::spectral
