// The gather and the scatter behind every indexing operator.
#pragma once

#include "ops/indexing/gather_scatter/selection.h"

namespace pumice::ops {

// `out` has the selection's sizes and the table's dtype. It gets 0 where an index picks nothing.
void gather(Device& device, const View& table, const Selection& selection, const View& out);

enum class Combine : uint8_t { kReplace, kSum, kProduct, kMaximum, kMinimum, kMean };

// What changes nothing that it is combined with, in a dtype that shaders compute in.
Scalar identity_of(Combine combine, DType dtype);

struct ScatterOptions {
  Combine combine = Combine::kReplace;
  Scalar alpha = 1;            // scales the terms of a sum
  bool includes_table = true;  // whether what a picked place holds takes part

  // Whether sources that share a place are taken in row-major order, at the cost of a sort.
  // Otherwise any one of them replaces the place, and floats are combined in any order.
  bool is_ordered = false;
};

// `source` is broadcast to the selection's sizes. It has the table's dtype, or with any
// combination but kReplace one that is cast to it.
void scatter(Device& device, const View& table, const Selection& selection, const View& source,
             const ScatterOptions& options = {});

// The same, of one number.
void scatter(Device& device, const View& table, const Selection& selection, Scalar value,
             const ScatterOptions& options = {});

}  // namespace pumice::ops
