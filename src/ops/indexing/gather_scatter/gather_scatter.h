// The gather and the scatter behind every indexing operator. The table is the tensor that is
// indexed. The other side, a gather's output or a scatter's source, is called dense.
#pragma once

#include "ops/indexing/gather_scatter/selection.h"

namespace pumice::ops {

// `out` has the selection's sizes and the table's dtype. It gets 0 where an index picks nothing.
void gather(Device& device, const View& table, const Selection& selection, const View& out);

enum class Combine : uint8_t { kReplace, kSum, kProduct, kMaximum, kMinimum, kMean };

// The identity element of a reduction, in a dtype that shaders compute in.
Scalar identity_of(Combine combine, DType dtype);

struct ScatterOptions {
  Combine combine = Combine::kReplace;
  Scalar alpha = 1;  // scales the terms of a sum
  bool includes_table =
      true;  // PyTorch's include_self: whether a destination's old value takes part

  // Whether sources that share a destination are taken in row-major order, which is deterministic
  // and costs a sort. Otherwise any one of them replaces it, and floats are combined in any order.
  bool is_ordered = false;
};

// `source` is broadcast to the selection's sizes. It has the table's dtype, or with any
// combination but kReplace one that is cast to it.
void scatter(Device& device, const View& table, const Selection& selection, const View& source,
             const ScatterOptions& options = {});

// Scatters one number to every selected element.
void scatter(Device& device, const View& table, const Selection& selection, Scalar value,
             const ScatterOptions& options = {});

}  // namespace pumice::ops
