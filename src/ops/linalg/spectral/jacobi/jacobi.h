// Jacobi's method for any number of small matrices, in one dispatch.
#pragma once

#include "ops/linalg/spectral/eigh.h"
#include "ops/linalg/spectral/input.h"
#include "ops/linalg/spectral/svd.h"

namespace pumice::ops::spectral {

// Every device has the shared memory for matrices of this size, in every dtype.
constexpr int64_t kAlwaysFitsJacobi = 16;

// Of matrices with at least as many rows as columns.
bool fits_jacobi(const Device& device, const View& matrices);

void jacobi_eigh(Device& device, const Input& a, const Eigenpairs& out);

// `a` has at least as many rows as columns.
void jacobi_svd(Device& device, const View& a, const Svd& out);

}  // namespace pumice::ops::spectral
