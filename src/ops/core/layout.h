// Dense memory layouts, and reshaping or reindexing a view without a copy.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

// An order lists dimensions as they nest in memory, outermost first.
Dims row_major(int rank);
Dims channels_last(int rank);

// Dimensions of size 1 keep their logical places.
Dims order_of(const View& view);

View dense(gpu::Pointer data, DType dtype, const Dims& sizes, const Dims& order);

// Whether it is dense in some order.
bool is_dense(const View& view);

// `view` has the sizes of `from`, which is dense, and `to` picks elements of `from`. The result has
// the sizes of `to`, and picks the matching elements of `view`. Empty where no strides can.
std::optional<View> reindexed(const View& view, const View& from, const View& to);

// The same elements, in row-major order, under other sizes. Empty where that takes a copy.
std::optional<View> reshaped(const View& view, const Dims& sizes);

}  // namespace pumice::ops
