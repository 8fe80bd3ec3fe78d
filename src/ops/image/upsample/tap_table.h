// The taps and weights of a resize along one axis, precomputed on the host. They follow the CPU's
// arithmetic, which does some steps in float64 whatever the pixels' dtype.
#pragma once

#include <vector>

#include "ops/image/upsample/filter.h"

namespace pumice::ops {

// A sparse matrix in CSR form, with a row for each output. Its transpose gives the backward pass.
struct TapTable {
  std::vector<int32_t> row_starts = {0};  // offsets into `sources` and `weights`
  std::vector<int32_t> sources;
  std::vector<double> weights;
  double max_weight = 0;  // includes partial sums; sets the precision of fixed point

  int64_t rows() const { return std::ssize(row_starts) - 1; }
  TapTable transposed(int64_t columns) const;
};

// When downsampling, the filter is stretched by `scale`. It is cut off at the edges and
// renormalized. `Real` is float or double.
template <class Real>
TapTable antialiased_taps(Filter filter, int64_t inputs, int64_t outputs, Real scale);

// The taps without antialiasing. Those beyond an edge add their weight to the pixel on it.
TapTable plain_taps(Filter filter, int64_t inputs, int64_t outputs, double scale,
                    bool align_corners);

}  // namespace pumice::ops
