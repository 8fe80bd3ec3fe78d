// Converts between a jagged tensor, whose sequences lie end to end, and a padded one.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// `values` is (row, feature), and `padded` is (sequence, position, feature). `offsets` has the row
// at which each sequence starts, and then where the last ends. Offsets that decrease or pass the
// end are an error at the next synchronisation.

// Sequences that are too long are cut short.
void jagged_to_padded(Device& device, const View& values, const View& offsets, Scalar padding,
                      const View& padded);

// Rows that `padded` does not hold get zeros, as the gradient of the above needs.
void padded_to_jagged(Device& device, const View& padded, const View& offsets, const View& values);

}  // namespace pumice::ops
