// Random choices among the positions of a row.
#pragma once

#include "ops/random/random.h"

namespace pumice::ops {

// `out` has one dimension, and any dtype.
void permutation(Device& device, PhiloxState philox_state, const View& out);

// Each row of `out` gets positions in that row of `weights`, drawn in proportion to them: with
// replacement, and without. A negative or non-finite weight is reported, as is a row of zeros.
void choose_each(Device& device, PhiloxState philox_state, const View& weights, const View& out);
void choose_distinct(Device& device, PhiloxState philox_state, const View& weights,
                     const View& out);

}  // namespace pumice::ops
