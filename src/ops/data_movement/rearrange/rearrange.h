// flip, roll, tril, triu and the backward pass of Tensor.unfold: operators that move or drop
// elements by position alone. In all but the last, `out` has the input's sizes and dtype.
#pragma once

#include "ops/core/row_mapping/rows.h"

namespace pumice::ops {

void flip(Device& device, const View& in, DimSet dims, const View& out);

// `shifts` has an entry for each dimension, of any sign and size.
void roll(Device& device, const View& in, const Dims& shifts, const View& out);

// Zeroes the elements of the last two dimensions whose column - row is above `diagonal`. `out` may
// be the input.
void tril(Device& device, const View& in, int64_t diagonal, const View& out);

// Zeroes the elements whose column - row is below `diagonal`. `out` may be the input.
void triu(Device& device, const View& in, int64_t diagonal, const View& out);

// The backward of Tensor.unfold: adds up windows that start `step` apart along `dim`. `windows`
// counts them in `dim`, and has their elements in one more dimension at the end.
void unfold_backward(Device& device, const View& windows, int dim, int64_t step, const View& out);

}  // namespace pumice::ops
