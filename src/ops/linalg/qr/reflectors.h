// Multiplies matrices, from the left, by the product Q of Householder reflectors.
#pragma once

#include "ops/linalg/core/tile.h"

namespace pumice::ops::linalg {

// Stands for Q, its adjoint, or the conjugate of either.
struct Reflectors {
  View factors;  // as geqrf leaves them
  View tau;
  bool is_adjoint = false;
  bool is_conjugated = false;

  int64_t count() const { return tau.sizes[1]; }
};

// The most reflectors that are applied as one block.
inline int64_t block_size(const TileLimits& limits) { return 2 * limits.elements(); }

// c = Q c.
void apply_reflectors(Device& device, const TileLimits& limits, const Reflectors& q, const View& c);

// Writes the leading columns of Q.
void expand_reflectors(Device& device, const TileLimits& limits, const Reflectors& q,
                       const View& c);

}  // namespace pumice::ops::linalg
