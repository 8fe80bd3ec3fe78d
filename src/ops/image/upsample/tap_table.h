// The taps and weights of a resize along one axis, worked out on the host. They follow the CPU's
// arithmetic, which mixes in float64 whatever the pixels are.
#pragma once

#include <vector>

#include "ops/image/upsample/filter.h"

namespace pumice::ops {

// A sparse matrix with a row for each output.
struct TapTable {
  std::vector<int32_t> row_starts = {0};  // in the other two lists, and then their length
  std::vector<int32_t> sources;
  std::vector<double> weights;
  double max_weight = 0;  // the most that any weight has been, even part of the way through its sum

  int64_t rows() const { return std::ssize(row_starts) - 1; }
  TapTable transposed(int64_t columns) const;
};

// The filter is stretched by `step` when that shrinks the image, and cut off at the edges. `Real`
// is float or double.
template <class Real>
TapTable antialiased_taps(Filter filter, int64_t inputs, int64_t outputs, Real scale);

// The filter as it is. Taps beyond an edge add their weight to the pixel on it.
TapTable plain_taps(Filter filter, int64_t inputs, int64_t outputs, double scale,
                    bool align_corners);

}  // namespace pumice::ops
