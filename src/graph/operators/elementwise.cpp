// Operators that are rows of the elementwise table. Each becomes a chain, for the fuser to join.
#include <sstream>

#include "graph/operators/call.h"
#include "graph/operators/table.h"
#include "ops/random/random.h"

namespace pumice::graph {
namespace {

using ops::elementwise_op;
using ops::ElementwiseOp;

// A chain that ends in a call's first result.
class Formula {
 public:
  Formula(Call& call, DType compute) : call_(call), compute_(compute), sizes_(call.sizes()) {}
  explicit Formula(Call& call) : Formula(call, call.dtype()) {}

  int load(const View& view) {
    const View whole = view.broadcast_to(sizes_);
    // The result follows the newest operand of its own size, whose kernel it may then join.
    if (view.count() == whole.count() && !view.is_expanded() &&
        (!leader_ || view.data > leader_->data)) {
      leader_ = whole;
    }
    return chain_.load(whole);
  }

  int number(Scalar value) { return chain_.number(value, compute_); }

  // As in eager mode, most operators take a floating-point scalar at the precision of T.
  int operand(Call::Key key, const ElementwiseOp& op) {
    const bool is_tensor = call_.is_tensor(key);
    const int step = is_tensor ? load(call_.tensor(key))
                               : chain_.number(call_.scalar(key), compute_, call_.varies(key));
    const bool is_scalar = !is_tensor || call_.tensor(key).rank() == 0;
    const bool keeps_precision =
        is_scalar && is_float(compute_) && (op.flags & ElementwiseOp::kRoundsScalars) == 0;
    return keeps_precision ? step : chain_.cast(step, compute_);
  }

  int apply(const ElementwiseOp& op, std::vector<int> operands) {
    return chain_.apply(op, compute_, call_.dtype(), std::move(operands));
  }

  // `keys` are separated by spaces.
  int apply_to(const ElementwiseOp& op, const std::string& keys) {
    std::vector<int> operands;
    std::istringstream words(keys);
    for (std::string key; words >> key;) operands.push_back(operand(key, op));
    return apply(op, std::move(operands));
  }

  void finish(int step) {
    chain_.store(step, leader_ ? call_.result_like(*leader_) : call_.result());
    call_.add(std::move(chain_));
  }

 private:
  Call& call_;
  DType compute_;
  Dims sizes_;
  std::optional<View> leader_;
  Chain chain_;
};

void plan_row(Call& call, const ElementwiseOp& op, const std::string& keys, DType compute) {
  Formula formula(call, compute);
  formula.finish(formula.apply_to(op, keys));
}

void plan_row(Call& call, std::string_view row, const std::string& keys) {
  plan_row(call, elementwise_op(row), keys, call.dtype());
}

// Arithmetic is done in the dtype of its result. A predicate is done in that of its first operand,
// which the lowering has promoted.
enum class Computes : uint8_t { kAsResult, kAsFirst };

// Without a `row`, each operator is the row of its own name.
void add_rows_of(Operators& table, const std::string& names, const std::string& keys,
                 Computes computes = Computes::kAsResult, std::string_view row = {},
                 int since = 1) {
  std::istringstream words(names);
  for (std::string name; words >> name;) {
    const ElementwiseOp* op = &elementwise_op(row.empty() ? name.substr(0, name.find('.')) : row);
    const auto plan = [=](Call& call) {
      plan_row(call, *op, keys, computes == Computes::kAsFirst ? call.first().dtype : call.dtype());
    };
    table.add(name, plan, since);
  }
}

void cast(Call& call) {
  const View self = call.first();
  if (self.dtype == call.dtype() && !call.is_mutated(self)) return call.set_result(self);
  Formula formula(call);
  formula.finish(formula.load(self));
}

void clamp(Call& call) {
  Formula formula(call);
  int step = formula.operand("self", elementwise_op("clamp"));
  for (const auto& [key, row] : {std::pair("min", "maximum"), std::pair("max", "minimum")}) {
    const ElementwiseOp& op = elementwise_op(row);
    if (call.has(key)) step = formula.apply(op, {step, formula.operand(key, op)});
  }
  formula.finish(step);
}

void divide(Call& call) {
  const std::string mode =
      call.has("rounding_mode") ? call.text("rounding_mode") + "_divide" : "div";
  plan_row(call, mode, "self other");
}

void raise_to_scalar(Call& call) {
  const ElementwiseOp* op = ops::power_op(call.real("exponent"));
  if (op == nullptr || !op->accepts(call.dtype())) return plan_row(call, "pow", "self exponent");
  plan_row(call, *op, "self", call.dtype());
}

// The row of that name knows bool only in a kernel that computes in nothing else.
void complement(Call& call) {
  if (call.dtype() == DType::kBool) return plan_row(call, "logical_not", "self");
  const ElementwiseOp& op = elementwise_op("bitwise_xor");
  Formula formula(call);
  formula.finish(formula.apply(op, {formula.operand("self", op), formula.number(-1)}));
}

bool is_by_tanh(const Call& call) { return call.text("approximate") == "tanh"; }

void dropout(Call& call) {
  const View input = call.first();
  const double probability = call.real("p");
  call.expect(probability >= 0 && probability <= 1, "its probability is not between 0 and 1");
  const View kept = call.result_like(input, 1);
  if (call.has("train") && !call.flag("train")) {
    call.fill(kept, 1);
    return call.copy(input, call.result_like(input));
  }
  ops::bernoulli(call.device(), {0, call.next_philox_offset()}, 1 - probability, kept);
  Formula formula(call);
  formula.finish(formula.apply(
      elementwise_op("dropout"),
      {formula.load(input), formula.load(kept), formula.number(ops::dropout_scale(probability))}));
}

void add_arithmetic(Operators& table) {
  using enum Computes;
  add_rows_of(
      table,
      "abs neg sign floor ceil trunc round frac reciprocal sqrt rsqrt exp exp2 expm1 log "
      "log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc",
      "self");
  add_rows_of(table, "add.Tensor add.Scalar sub.Tensor sub.Scalar", "self other alpha");
  add_rows_of(table,
              "mul.Tensor mul.Scalar div.Tensor div.Scalar floor_divide fmod.Tensor fmod.Scalar "
              "remainder.Tensor remainder.Scalar maximum minimum fmax fmin atan2 hypot "
              "copysign.Tensor logaddexp xlogy.Tensor",
              "self other");
  for (const char* name : {"and", "or", "xor", "left_shift", "right_shift"}) {
    const char* scalar_form =
        std::string_view(name).ends_with("shift") ? "Tensor_Scalar" : "Scalar";
    add_rows_of(table, concat("bitwise_", name, ".Tensor bitwise_", name, '.', scalar_form),
                "self other");
  }
  add_rows_of(table, "pow.Tensor_Tensor pow.Scalar", "self exponent");
  add_rows_of(table, "where.self", "condition self other");
  add_rows_of(table, "lerp.Tensor lerp.Scalar", "self end weight");
  add_rows_of(table, "addcmul addcdiv", "self tensor1 tensor2 value");
  table.add("_to_copy", cast);
  table.add("clamp clamp.Tensor", clamp);
  table.add("div.Tensor_mode div.Scalar_mode", divide);
  table.add("pow.Tensor_Scalar", raise_to_scalar);
  table.add("bitwise_not", complement);

  for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge"}) {
    add_rows_of(table, concat(name, ".Tensor ", name, ".Scalar"), "self other", kAsFirst);
  }
  add_rows_of(table, "isnan isinf signbit logical_not", "self", kAsFirst);
  add_rows_of(table, "logical_and logical_or logical_xor", "self other");
}

void add_activations(Operators& table) {
  using enum Computes;
  add_rows_of(table, "relu sigmoid hardsigmoid hardswish silu mish", "self");
  add_rows_of(table, "hardtanh", "self min_val max_val", kAsResult, "clamp");
  add_rows_of(table, "leaky_relu", "self negative_slope");
  add_rows_of(table, "_prelu_kernel", "self weight", kAsResult, "leaky_relu");
  add_rows_of(table, "elu", "self alpha scale input_scale");
  add_rows_of(table, "softplus", "self beta threshold");
  table.add("gelu",
            [](Call& call) { plan_row(call, is_by_tanh(call) ? "gelu_tanh" : "gelu", "self"); });
}

void add_training(Operators& table) {
  const auto add = [&](const char* names, const char* keys) {
    add_rows_of(table, names, concat("grad_output ", keys), Computes::kAsResult, {}, kNotExported);
  };
  add("hardsigmoid_backward hardswish_backward silu_backward mish_backward", "self");
  add("sigmoid_backward tanh_backward", "output");
  add("threshold_backward", "self threshold");
  add("hardtanh_backward", "self min_val max_val");
  add("leaky_relu_backward", "self negative_slope");
  add("softplus_backward", "self beta threshold");
  const auto gelu_backward = [](Call& call) {
    plan_row(call, is_by_tanh(call) ? "gelu_tanh_backward" : "gelu_backward", "grad_output self");
  };
  table.add("gelu_backward", gelu_backward, kNotExported);
  add_rows_of(table, "native_dropout_backward", "grad_output mask scale", Computes::kAsResult,
              "dropout", kNotExported);
  table.add("native_dropout", dropout, kNotExported);
}

}  // namespace

void add_elementwise(Operators& table) {
  add_arithmetic(table);
  add_activations(table);
  add_training(table);
}

}  // namespace pumice::graph
