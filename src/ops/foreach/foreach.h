// Elementwise operators and norms on whole lists of tensors, in few dispatches.
#pragma once

#include <optional>

#include "ops/elementwise/table.h"
#include "ops/foreach/multi_tensor_apply.h"

namespace pumice::ops {

// The operands of a row of the elementwise table, in this order.
struct ForeachOperands {
  std::vector<List> lists;
  std::optional<Array> tensor;               // one element, for every row
  std::vector<std::vector<Scalar>> numbers;  // two at most: each for every row, or one a row
};

// Computes in the dtype of the first list, or of `out` where there is none. `out` may be that very
// list.
void foreach_elementwise(Device& device, const ElementwiseOp& op, const ForeachOperands& operands,
                         const List& out);

enum class NormOrder : uint8_t { kInfinity = 0, kOne = 1, kTwo = 2 };

// Each of `norms` is one element. They have one dtype wherever `tensors` do.
void foreach_norm(Device& device, const List& tensors, NormOrder order, const List& norms);

}  // namespace pumice::ops
