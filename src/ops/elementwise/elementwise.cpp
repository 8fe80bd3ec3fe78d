#include "ops/elementwise/elementwise.h"

#include <bit>

#include "gpu/base/arithmetic.h"
#include "ops/core/loop_nest.h"
#include "ops/data_movement/transpose/transpose.h"

namespace pumice::ops {
namespace {

struct OperandNames {
  gpu::Name operand;
  gpu::Name strides;
  gpu::Name fetch;
  gpu::Name cast;
};

constexpr std::array<OperandNames, kMaxOperands> kNames = {{
    {"in_a", "in_a_strides", "FETCH_A", "CAST_A"},
    {"in_b", "in_b_strides", "FETCH_B", "CAST_B"},
    {"in_c", "in_c_strides", "FETCH_C", "CAST_C"},
    {"in_d", "in_d_strides", "FETCH_D", "CAST_D"},
    {"in_e", "in_e_strides", "FETCH_E", "CAST_E"},
}};

// Without vector loads, a thread keeps this many scalar loads in flight.
constexpr int64_t kScalarSteps = 4;

// Roughly how many arithmetic operations a special function takes for each element.
constexpr int64_t kSpecialOperations = 300;

bool needs_rounding(const ElementwiseOp& op, DType dtype, const Operand& operand) {
  if (operand.view != nullptr && operand.view->dtype == dtype) return false;
  const bool is_scalar = operand.view == nullptr || operand.view->rank() == 0;
  return !is_scalar || !is_float(dtype) || (op.flags & ElementwiseOp::kRoundsScalars) != 0;
}

}  // namespace

void elementwise(Device& device, const ElementwiseOp& op, DType dtype,
                 std::span<const Operand> operands, const View& out) {
  if (!op.accepts(dtype)) fail<Unsupported>(op.name.text(), " has no kernel for ", name_of(dtype));
  if (std::ssize(operands) != op.operands)
    fail(op.name.text(), " takes ", op.operands, " operands");
  if (out.count() == 0) return;

  std::array<View, LoopNest::kMaxViews> views;
  size_t view_count = 0;
  views[view_count++] = out;
  for (const Operand& operand : operands) {
    if (operand.view != nullptr) views[view_count++] = operand.view->broadcast_to(out.sizes);
  }
  const LoopNest nest({views.data(), view_count});
  const bool is_special = (op.flags & ElementwiseOp::kSpecial) != 0;
  const int64_t vector_width = is_special ? 1 : nest.vector_width();
  const int64_t steps = is_special || vector_width > 1 ? 1 : kScalarSteps;

  Launch launch(device, is_special ? gpu::Name("ops/elementwise/special.comp")
                                   : gpu::Name("ops/elementwise/elementwise.comp"));
  if (is_special) launch.arithmetic(out.count() * kSpecialOperations);
  launch.label(op.name)
      .compute_in(dtype)
      .define_text("EXPRESSION", op.expression)
      .define("OPERANDS", op.operands)
      .define("VECTOR_WIDTH", vector_width)
      .define("STEPS", steps)
      .define("ROUNDS_RESULT", out.dtype != dtype);
  int view = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const OperandNames& names = kNames[i];
    launch.define(names.cast, needs_rounding(op, dtype, operands[i]));
    if (operands[i].view == nullptr) {
      const Scalar value = operands[i].value;
      launch.define_text(names.fetch, "FETCH_SCALAR")
          .set_value(names.operand, dtype == DType::kBool ? Scalar(value.real() != 0) : value);
      continue;
    }
    const bool repeats = nest.repeats(++view);
    launch
        .define_text(names.fetch,
                     repeats ? gpu::Name("FETCH_BROADCAST") : gpu::Name("FETCH_VECTOR"))
        .read(names.operand, views[view])
        .set_indices(names.strides, nest.strides(view));
  }
  launch.write("dst", out)
      .set_indices("dst_strides", nest.strides(0))
      .set_divisors("sizes", nest.sizes())
      .set_index("count", nest.count())
      .run_threads(divide_up(nest.count(), vector_width * steps));
}

void copy(Device& device, const View& from, const View& to) {
  static const ElementwiseOp& op = elementwise_op("copy");
  const bool keeps_bits = from.dtype == to.dtype;
  const View source = keeps_bits ? from.as(bits_of(from.dtype)) : from;
  const View target = keeps_bits ? to.as(source.dtype) : to;
  if (keeps_bits && from.sizes == to.sizes && try_transposing_copy(device, source, target)) return;
  elementwise(device, op, source.dtype, {source}, target);
}

void fill(Device& device, const View& out, Scalar value) {
  static const ElementwiseOp& op = elementwise_op("fill");
  if (out.dtype != DType::kFloat64) return elementwise(device, op, out.dtype, {value}, out);
  // float64 is filled as int64 bits, so that devices without float64 can do it.
  const Scalar bits = std::bit_cast<int64_t>(value.real());
  elementwise(device, op, DType::kInt64, {bits}, out.as(DType::kInt64));
}

}  // namespace pumice::ops
