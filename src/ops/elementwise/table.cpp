#include "ops/elementwise/table.h"

#include <algorithm>
#include <array>

#include "gpu/error.h"

namespace pumice::ops {
namespace {

using enum ElementwiseOp::Flags;

// Functions that GLSL lacks, or has only loosely, come from ops/math.
constexpr auto kTable = std::to_array<ElementwiseOp>({
    {"copy", 1, "a", kAny},
    {"fill", 1, "a", kAny},
    {"where", 3, "a != 0 ? b : c", kAny},

    {"neg", 1, "-a", kNumber},
    {"add", 3, "a + c * b", kAny},
    {"sub", 3, "a - c * b", kNumber},
    {"mul", 2, "a * b", kAny},

    {"eq", 2, "a == b", kAny | kRoundsScalars},
    {"logical_or", 2, "a != 0 || b != 0", kAny},

    {"relu", 1, "a < 0 ? T(0) : a", kNumber},
});

}  // namespace

bool ElementwiseOp::accepts(DType dtype) const {
  if (dtype == DType::kBool) return (flags & kBool) != 0;
  if (dtype == DType::kFloat64) return (flags & kDouble) != 0;
  return (flags & (is_float(dtype) ? kFloat : kInteger)) != 0;
}

std::span<const ElementwiseOp> elementwise_ops() { return kTable; }

const ElementwiseOp& elementwise_op(std::string_view name) {
  const auto found = std::ranges::find_if(kTable, [&](auto& op) { return name == op.name.text(); });
  if (found == kTable.end()) fail("there is no elementwise operator called ", name);
  return *found;
}

}  // namespace pumice::ops
