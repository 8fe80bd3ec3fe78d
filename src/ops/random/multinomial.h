// Sampling of indices: torch.multinomial and torch.randperm.
#pragma once

#include "ops/random/random.h"

namespace pumice::ops {

// A random permutation, made by sorting random keys. `out` has one dimension, and any dtype.
void randperm(Device& device, PhiloxState philox_state, const View& out);

// Each row of `out` gets indices into that row of `weights`, drawn in proportion to the weights. A
// negative or non-finite weight, or a row of zeros, is an error at the next synchronisation.
void multinomial(Device& device, PhiloxState philox_state, const View& weights, bool replaces,
                 const View& out);

}  // namespace pumice::ops
