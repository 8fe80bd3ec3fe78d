// Validates the indices of sparse tensors. A bad one is an error at the next synchronisation.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// Gives each entry its row-major position among `sizes`, which is the key that it is sorted by.
// `indices` is dimensions x entries, and `keys` is contiguous. A bad index counts as 0.
void flatten_indices(Device& device, const View& indices, const Dims& sizes, const View& keys);

// Sees that each row of the matrix `offsets` rises from 0 to `entries`, like CSR's row pointers.
void check_offsets(Device& device, const View& offsets, int64_t entries);

// For Launch::may_report.
inline constexpr char kBadSparseIndex[] =
    "a sparse tensor's index {value} is out of bounds for size {limit}";

}  // namespace pumice::ops
