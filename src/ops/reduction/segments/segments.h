// Segmented reductions, over consecutive segments of differing lengths. `bounds` holds where each
// starts, and then where the last ends, like the row pointers of CSR. Bounds that decrease or pass
// the end are an error at the next synchronisation.
#pragma once

#include "ops/indexing/gather_scatter/gather_scatter.h"

namespace pumice::ops {

// Gives each element of the 1-dim `out` the id of its segment, or -1 outside them all. With
// `must_cover`, such an element is an error.
void write_segment_ids(Device& device, const View& bounds, bool must_cover, const View& out);

struct SegmentReduction {
  View data;    // batches x elements x features, contiguous
  View bounds;  // batches x (segments + 1), contiguous
  Combine combine;
  std::optional<Scalar> initial;
};

// `out` is batches x segments x features, contiguous.
void reduce_segments(Device& device, const SegmentReduction& reduction, const View& out);

// `result` and `gradient` are like `out` above, and this `out` is like the data.
void reduce_segments_backward(Device& device, const SegmentReduction& reduction, const View& result,
                              const View& gradient, const View& out);

// The inputs of embedding_bag. `rows` lists rows of the table, and a bag is a segment of that list.
struct Bags {
  View table;
  View rows;
  View bounds;
  std::optional<View> sample_weights;  // one for each of `rows`
  int64_t padding;                     // a row that is left out, or negative
  Combine combine;                     // kSum, kMean or kMaximum
};

// `out` is bags x features and contiguous, as is `max_indices`, where a maximum notes the row of
// each element, or -1. `sizes` counts the rows of each bag.
void reduce_bags(Device& device, const Bags& bags, const View& out, const View& sizes,
                 const View& max_indices);

}  // namespace pumice::ops
