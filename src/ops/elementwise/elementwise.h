// Runs an elementwise (pointwise) operator from table.h over strided views, with broadcasting and
// casts. Also has copy and fill.
#pragma once

#include <initializer_list>
#include <span>

#include "ops/core/view.h"
#include "ops/elementwise/table.h"

namespace pumice::ops {

// A view, which must outlive the call, or a number passed by value.
struct Operand {
  Operand() = default;
  Operand(const View& view) : view(&view) {}
  Operand(Scalar value) : value(value) {}

  const View* view = nullptr;
  Scalar value = 0;
};

constexpr size_t kMaxOperands = 5;

// Operands are broadcast to `out` and cast to `dtype`; the result is cast to `out`'s dtype. An
// operand may be `out` itself, but may not otherwise overlap it.
void elementwise(Device& device, const ElementwiseOp& op, DType dtype,
                 std::span<const Operand> operands, const View& out);

inline void elementwise(Device& device, const ElementwiseOp& op, DType dtype,
                        std::initializer_list<Operand> operands, const View& out) {
  elementwise(device, op, dtype, std::span(operands.begin(), operands.size()), out);
}

// Broadcasts and casts. Between equal dtypes, the bits are kept.
void copy(Device& device, const View& from, const View& to);

void fill(Device& device, const View& out, Scalar value);

}  // namespace pumice::ops
