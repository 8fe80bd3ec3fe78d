// Gathers the places where a mask is not zero, in row-major order. How many there are depends on
// the data, so this takes two steps, between which the caller reads the counts and makes an output.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// The mask is cut into consecutive chunks. There are never more than a few thousand.
int64_t mask_chunks(const Device& device, const View& mask);

// `counts` is contiguous int64, one for each chunk. Their sum is the length of the outputs below.
void count_mask(Device& device, const View& mask, const View& counts);

// `out` is int64, with a row of coordinates for each place, or for as many as it has room for.
void nonzero(Device& device, const View& mask, const View& counts, const View& out);

// `values` has the mask's sizes. `out` has one dimension, and their dtype.
void masked_select(Device& device, const View& values, const View& mask, const View& counts,
                   const View& out);

// The reverse: the places of `out`, which has the mask's sizes, get the first elements of the 1-dim
// `source`. Too few are an error at the next synchronisation.
void masked_scatter(Device& device, const View& source, const View& mask, const View& counts,
                    const View& out);

}  // namespace pumice::ops
