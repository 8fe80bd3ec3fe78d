#include "ops/elementwise/elementwise.h"

#include <algorithm>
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

// Roughly how many arithmetic operations a special or a complex function takes for each element.
constexpr int64_t kSpecialOperations = 300;

bool needs_rounding(const ElementwiseOp& op, DType dtype, const Operand& operand) {
  if (operand.view != nullptr && operand.view->dtype == dtype) return false;
  const bool is_scalar = operand.view == nullptr || operand.view->rank() == 0;
  return !is_scalar || !is_float(real_of(dtype)) || (op.flags & ElementwiseOp::kRoundsScalars) != 0;
}

bool has_imaginary_part(const Operand& operand) {
  return operand.view != nullptr ? is_complex(operand.view->dtype) : operand.value.imaginary() != 0;
}

// Between complex128 and itself or float64, only bits move. That takes no float64 from the device.
bool try_copying_parts(Device& device, const View& from, const View& to) {
  if (real_of(from.dtype) != DType::kFloat64 || real_of(to.dtype) != DType::kFloat64) return false;
  if (is_complex(from.dtype) && is_complex(to.dtype)) {
    copy(device, from.as_real(), to.as_real());
  } else if (is_complex(from.dtype)) {
    copy(device, from.real_part(), to);
  } else if (is_complex(to.dtype)) {
    copy(device, from, to.real_part());
    fill(device, to.imaginary_part(), 0);
  }
  return is_complex(from.dtype) || is_complex(to.dtype);
}

}  // namespace

void elementwise(Device& device, const ElementwiseOp& op, DType dtype,
                 std::span<const Operand> operands, const View& out) {
  if (!op.accepts(dtype)) fail<Unsupported>(op.name.text(), " has no kernel for ", name_of(dtype));
  if (std::ssize(operands) != op.operands)
    fail(op.name.text(), " takes ", op.operands, " operands");
  if (!is_complex(dtype) && std::ranges::any_of(operands, has_imaginary_part)) {
    fail<Unsupported>(op.name.text(), " in ", name_of(dtype), " would drop an imaginary part");
  }
  if (out.count() == 0) return;

  std::array<View, LoopNest::kMaxViews> views;
  size_t view_count = 0;
  views[view_count++] = out;
  for (const Operand& operand : operands) {
    if (operand.view != nullptr) views[view_count++] = operand.view->broadcast_to(out.sizes);
  }
  const LoopNest nest({views.data(), view_count});
  const bool is_special = !is_complex(dtype) && (op.flags & ElementwiseOp::kSpecial) != 0;
  const bool is_long = is_special || (is_complex(dtype) && (op.flags & ElementwiseOp::kCheap) == 0);
  const int64_t vector_width = is_special ? 1 : nest.vector_width();
  const int64_t steps = is_long || vector_width > 1 ? 1 : kScalarSteps;

  Launch launch(device, is_special ? gpu::Name("ops/elementwise/special.comp")
                                   : gpu::Name("ops/elementwise/elementwise.comp"));
  if (is_long) launch.arithmetic(out.count() * kSpecialOperations);
  launch.label(op.name)
      .allow_complex()
      .compute_in(dtype)
      .define_text("EXPRESSION", op.expression_in(dtype))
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
  if (try_copying_parts(device, from, to)) return;
  const bool keeps_bits = from.dtype == to.dtype;
  const View source = keeps_bits ? from.as(bits_of(from.dtype)) : from;
  const View target = keeps_bits ? to.as(source.dtype) : to;
  if (keeps_bits && from.sizes == to.sizes && try_transposing_copy(device, source, target)) return;
  elementwise(device, op, source.dtype, {source}, target);
}

void fill(Device& device, const View& out, Scalar value) {
  static const ElementwiseOp& op = elementwise_op("fill");
  if (out.dtype == DType::kComplex128 && !device.capabilities().float64) {
    fill(device, out.real_part(), value.real());
    return fill(device, out.imaginary_part(), value.imaginary());
  }
  if (out.dtype != DType::kFloat64) return elementwise(device, op, out.dtype, {value}, out);
  // float64 is filled as int64 bits, so that devices without float64 can do it.
  const Scalar bits = std::bit_cast<int64_t>(value.real());
  elementwise(device, op, DType::kInt64, {bits}, out.as(DType::kInt64));
}

}  // namespace pumice::ops
