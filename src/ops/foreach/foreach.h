// The _foreach_ operators: elementwise operators and norms on whole lists of tensors, in few
// dispatches.
#pragma once

#include <optional>

#include "ops/elementwise/table.h"
#include "ops/foreach/multi_tensor_apply.h"

namespace pumice::ops {

// The operands of an ElementwiseOp, in the order that it takes them.
struct ForeachOperands {
  std::vector<List> lists;
  std::optional<Array> tensor;               // one element, shared by all rows
  std::vector<std::vector<Scalar>> scalars;  // at most two; each shared, or one per row
};

// Computes in the dtype of the first list, or of `out` where there is none. For an in-place
// operator, `out` is the same object as the first list.
void foreach_elementwise(Device& device, const ElementwiseOp& op, const ForeachOperands& operands,
                         const List& out);

enum class NormOrder : uint8_t { kInfinity = 0, kOne = 1, kTwo = 2 };

// Each of `norms` is one element. Tensors of the same dtype must have norms of the same dtype.
void foreach_norm(Device& device, const List& tensors, NormOrder order, const List& norms);

}  // namespace pumice::ops
