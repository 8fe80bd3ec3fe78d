// Runs an operator of the reduction table over any dimensions of a strided view. A few long rows
// are split among workgroups and reduced in two passes, without atomics.
#pragma once

#include <optional>

#include "ops/core/row_mapping/rows.h"
#include "ops/reduction/reduce/reduction_table.h"

namespace pumice::ops {

// Each output either has the reduced dimensions, with a size of 1, or lacks them.
struct ReductionOutputs {
  View first;
  std::optional<View> second = {};
};

// Elements are cast to `dtype`, and results to their outputs' dtypes. `parameter` is a norm's
// power, or a variance's correction. The result is deterministic.
void reduce(Device& device, const Reduction& op, DType dtype, const View& input, DimSet dims,
            const ReductionOutputs& outputs, double parameter = 0);

}  // namespace pumice::ops
