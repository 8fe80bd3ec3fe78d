// Counts points in a grid of bins with given edges, as torch.histogram and torch.histogramdd do.
#pragma once

#include <optional>
#include <vector>

#include "ops/core/view.h"

namespace pumice::ops {

// All views have one float dtype.
struct HistogramInputs {
  View points;                  // (point, axis)
  std::vector<View> edges;      // for each axis, ascending, and one more than its bins
  std::optional<View> weights;  // one for each point
  bool is_density = false;      // whether to divide by the total, and by each bin's volume
  bool is_ordered = false;      // whether to add weights in a fixed order, which costs a sort
};

// `out` has a dimension for each axis. A bin includes its lower edge, and the last also its upper
// one. Points outside the grid, and NaNs, are left out.
void histogramdd(Device& device, const HistogramInputs& inputs, const View& out);

}  // namespace pumice::ops
