// Sorts along one dimension, wholly or as far as the first few.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

enum class Direction : uint8_t { kAscending, kDescending };

// Equal elements keep their order, the two zeros are equal, and NaN is above every number.
// `positions`, of any dtype, says where in its row each of `values` was. Those two may be shorter
// than `in` along `dim`, which saves work, and may not overlap it.
void sort(Device& device, const View& in, int dim, Direction direction, const View& values,
          const View& positions);

}  // namespace pumice::ops
