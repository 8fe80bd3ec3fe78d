// A stable merge sort along one dimension, which also serves top-k.
#pragma once

#include "ops/core/view.h"

namespace pumice::ops {

enum class Direction : uint8_t { kAscending, kDescending };

// Equal elements keep their order, the two zeros are equal, and NaN is above every number.
// `positions`, of any dtype, says where in its row each of `values` was. For top-k, those two are
// shorter than `in` along `dim`, which saves work. They may not overlap it.
void sort(Device& device, const View& in, int dim, Direction direction, const View& values,
          const View& positions);

}  // namespace pumice::ops
