// Stream compaction: finds the elements of a mask that are not zero, in row-major order. How many
// there are depends on the data, so it takes two passes, between which the caller reads the counts
// and allocates an output.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// How many consecutive chunks the mask is cut into, one for each workgroup. It is never more than a
// few thousand.
int64_t mask_chunks(const Device& device, const View& mask);

// `counts` is contiguous int64, one for each chunk. Their sum is the length of the outputs below.
void count_mask(Device& device, const View& mask, const View& counts);

// `out` is int64, with a row of coordinates for each set element, or for as many as it has room
// for.
void nonzero(Device& device, const View& mask, const View& counts, const View& out);

// `values` has the mask's sizes. `out` has one dimension, and their dtype.
void masked_select(Device& device, const View& values, const View& mask, const View& counts,
                   const View& out);

// The reverse: where the mask is set, `out`, which has the mask's sizes, gets the next element of
// the 1-dim `source`. Too few are an error at the next synchronisation.
void masked_scatter(Device& device, const View& source, const View& mask, const View& counts,
                    const View& out);

}  // namespace pumice::ops
