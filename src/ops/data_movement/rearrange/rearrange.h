// Copies that move or drop elements by their position alone. `out` has the input's sizes and dtype.
#pragma once

#include "ops/core/rows/rows.h"

namespace pumice::ops {

void flip(Device& device, const View& in, DimSet dims, const View& out);

// `shifts` has an entry for each dimension, of any sign and size.
void roll(Device& device, const View& in, const Dims& shifts, const View& out);

// Zeroes the elements of the last two dimensions whose column - row is above `diagonal`. `out` may
// be the input.
void tril(Device& device, const View& in, int64_t diagonal, const View& out);

// The same, where it is below `diagonal`.
void triu(Device& device, const View& in, int64_t diagonal, const View& out);

// The gradient of Tensor.unfold: adds up windows that start `step` apart along `dim`. `windows`
// counts them in `dim`, and has their elements in one more dimension at the end.
void unfold_backward(Device& device, const View& windows, int dim, int64_t step, const View& out);

}  // namespace pumice::ops
