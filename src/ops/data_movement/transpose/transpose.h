// A shared-memory tiled transpose, for copies between views whose innermost dimensions differ, such
// as contiguous and channels-last.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

// The views have the same sizes and dtype. Returns false, having done nothing, unless each is dense
// along a long dimension that the other is not.
bool try_transposing_copy(Device& device, const View& from, const View& to);

}  // namespace pumice::ops
