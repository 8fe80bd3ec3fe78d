// Counts elements in bins of equal width, as torch.histc does.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// `out` has one dimension, of an element for each bin from `low` to `high`, and any dtype. The last
// bin includes `high`. Elements outside that range, and NaNs, are left out.
void histogram(Device& device, const View& in, double low, double high, const View& out);

}  // namespace pumice::ops
