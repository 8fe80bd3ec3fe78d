// Operators that are rows of the elementwise table. Each becomes a chain, for the fuser to join.
#include <cmath>
#include <sstream>

#include "graph/ir/operator.h"
#include "graph/planner/call.h"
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

// Operators that are each one row of the elementwise table.
struct RowOperators {
  std::string operands;  // the names of the arguments that are the row's a, b, c...
  std::string row = {};  // by default, the one with the operator's name

  // A predicate computes in the dtype of its first operand, which the lowering has promoted. Any
  // other computes in that of its result.
  bool is_predicate = false;

  // Of a complex number it gives a real one, as abs does.
  bool is_real_valued = false;
};

// `descriptor` lacks only its plan.
void add_rows(Registry& registry, const std::string& names, const RowOperators& rows,
              Operator descriptor) {
  std::istringstream words(names);
  for (std::string name; words >> name;) {
    const ElementwiseOp* op =
        &elementwise_op(rows.row.empty() ? name.substr(0, name.find('.')) : rows.row);
    descriptor.takes_complex = op->accepts(DType::kComplex64);
    descriptor.plan = [=](Call& call) {
      const bool follows_operand =
          rows.is_predicate || (rows.is_real_valued && is_complex(call.first().dtype));
      plan_row(call, *op, rows.operands, follows_operand ? call.first().dtype : call.dtype());
    };
    registry.add(name, descriptor);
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

// Models often divide by 1 or 2. A power of two has an exact reciprocal, and a product is far
// cheaper.
std::optional<double> exact_reciprocal(const Call& call) {
  constexpr int kMaxExponent = 14;  // as of float16
  if (call.is_tensor("other") || call.varies("other") || !is_float(call.dtype()))
    return std::nullopt;
  const double divisor = call.real("other");
  int exponent = 0;
  const bool is_exact =
      std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < kMaxExponent;
  return is_exact ? std::optional(1 / divisor) : std::nullopt;
}

void true_divide(Call& call) {
  const std::optional<double> reciprocal = exact_reciprocal(call);
  if (!reciprocal) return plan_row(call, "div", "self other");
  const ElementwiseOp& mul = elementwise_op("mul");
  Formula formula(call);
  formula.finish(formula.apply(mul, {formula.operand("self", mul), formula.number(*reciprocal)}));
}

void divide(Call& call) {
  const std::string mode =
      call.has("rounding_mode") ? call.text("rounding_mode") + "_divide" : "div";
  plan_row(call, mode, "self other");
}

void raise_to_scalar(Call& call) {
  const Scalar exponent = call.scalar("exponent");
  const ElementwiseOp* op = exponent.imaginary() == 0 ? ops::power_op(exponent.real()) : nullptr;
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

void gelu(Call& call) { plan_row(call, is_by_tanh(call) ? "gelu_tanh" : "gelu", "self"); }

void gelu_backward(Call& call) {
  plan_row(call, is_by_tanh(call) ? "gelu_tanh_backward" : "gelu_backward", "grad_output self");
}

void elu_backward(Call& call) {
  plan_row(call, call.flag("is_result") ? "elu_result_backward" : "elu_backward",
           "grad_output self_or_result alpha scale input_scale");
}

void dropout(Call& call) {
  const View input = call.first();
  const double probability = call.real("p");
  expect(probability >= 0 && probability <= 1, "its probability is not between 0 and 1");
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

void add_arithmetic(Registry& registry) {
  const auto add = [&](const std::string& names, const RowOperators& rows) {
    add_rows(registry, names, rows, {.since = 1});
  };
  add("abs", {.operands = "self", .is_real_valued = true});
  add("neg sign floor ceil trunc round frac reciprocal sqrt rsqrt exp exp2 expm1 log "
      "log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc",
      {"self"});
  add("add.Tensor add.Scalar sub.Tensor sub.Scalar", {"self other alpha"});
  add("mul.Tensor mul.Scalar floor_divide fmod.Tensor fmod.Scalar "
      "remainder.Tensor remainder.Scalar maximum minimum fmax fmin atan2 hypot "
      "copysign.Tensor logaddexp xlogy.Tensor",
      {"self other"});
  add("bitwise_and.Tensor bitwise_and.Scalar bitwise_or.Tensor bitwise_or.Scalar "
      "bitwise_xor.Tensor bitwise_xor.Scalar bitwise_left_shift.Tensor "
      "bitwise_left_shift.Tensor_Scalar bitwise_right_shift.Tensor "
      "bitwise_right_shift.Tensor_Scalar",
      {"self other"});
  add("pow.Tensor_Tensor pow.Scalar", {"self exponent"});
  add("where.self", {"condition self other"});
  add("lerp.Tensor lerp.Scalar", {"self end weight"});
  add("addcmul addcdiv", {"self tensor1 tensor2 value"});
  registry.add("_to_copy", {.plan = cast, .since = 1, .takes_complex = true});
  registry.add("clamp clamp.Tensor", {.plan = clamp, .since = 1});
  registry.add("div.Tensor div.Scalar", {.plan = true_divide, .since = 1, .takes_complex = true});
  registry.add("div.Tensor_mode div.Scalar_mode", {.plan = divide, .since = 1});
  registry.add("pow.Tensor_Scalar", {.plan = raise_to_scalar, .since = 1, .takes_complex = true});
  registry.add("bitwise_not", {.plan = complement, .since = 1});

  for (const char* name : {"eq", "ne", "lt", "le", "gt", "ge"}) {
    add(concat(name, ".Tensor ", name, ".Scalar"),
        {.operands = "self other", .is_predicate = true});
  }
  add("isnan isinf signbit logical_not", {.operands = "self", .is_predicate = true});
  add("logical_and logical_or logical_xor", {"self other"});
}

void add_activations(Registry& registry) {
  const auto add = [&](const std::string& names, const RowOperators& rows) {
    add_rows(registry, names, rows, {.since = 1});
  };
  add("relu sigmoid mish", {"self"});
  add("hardtanh", {.operands = "self min_val max_val", .row = "clamp"});
  add("leaky_relu", {"self negative_slope"});
  add("_prelu_kernel", {.operands = "self weight", .row = "leaky_relu"});
  add("elu", {"self alpha scale input_scale"});
  add("softplus", {"self beta threshold"});
  add_rows(registry, "hardsigmoid hardswish silu", {"self"}, {.since = 1, .keep_whole = true});
  registry.add("gelu", {.plan = gelu, .since = 1});
}

// No slot is seen in two dtypes, which fusion relies on. So these two views are chains, as are the
// lazy conjugate and negation.

void view_as_complex(Call& call) {
  const View parts = call.first();
  expect(parts.rank() > 0 && parts.sizes.back() == 2, "its last size is not 2");
  Formula formula(call);
  const auto part = [&](int64_t which) {
    return formula.load(parts.selected(parts.rank() - 1, which));
  };
  formula.finish(formula.apply(elementwise_op("complex"), {part(0), part(1)}));
}

void view_as_real(Call& call) {
  static constexpr ElementwiseOp kIsOdd{"is_odd", 1, "a & 1",
                                        ElementwiseOp::kInteger | ElementwiseOp::kCheap};
  static constexpr ElementwiseOp kPart{"part", 2, nullptr, ElementwiseOp::kCheap,
                                       "b.x != 0 ? a.yx : a"};
  const View numbers = call.first();
  const View pairs = numbers.unsqueezed(numbers.rank());
  expect(call.sizes().size() == pairs.rank() && call.sizes().back() == 2, "its last size is not 2");
  Dims order = ops::order_of(numbers);
  order.push_back(numbers.rank());
  const View out = call.result_in(order);
  Chain chain;
  const int is_imaginary =
      chain.apply(kIsOdd, DType::kInt32, DType::kInt32, {chain.position_in(out)});
  const int number = chain.load(pairs.broadcast_to(out.sizes));
  chain.store(chain.apply(kPart, numbers.dtype, out.dtype, {number, is_imaginary}), out);
  call.add(std::move(chain));
}

void add_complex(Registry& registry) {
  const Operator view{.since = 2, .is_view = true};
  add_rows(registry, "_conj", {.operands = "self", .row = "conj"}, view);
  add_rows(registry, "_neg_view", {.operands = "self", .row = "neg"}, view);
  add_rows(registry, "conj_physical _conj_physical", {.operands = "self", .row = "conj"},
           {.since = 2});
  add_rows(registry, "angle", {.operands = "self", .is_real_valued = true}, {.since = 2});
  add_rows(registry, "complex", {"real imag"}, {.since = 2});
  add_rows(registry, "polar", {"abs angle"}, {.since = 2});
  registry.add("view_as_complex",
               {.plan = view_as_complex, .since = 2, .takes_complex = true, .is_view = true});
  registry.add("view_as_real",
               {.plan = view_as_real, .since = 2, .takes_complex = true, .is_view = true});
}

void add_training(Registry& registry) {
  const auto add = [&](const std::string& names, const RowOperators& rows) {
    add_rows(registry, names, rows, {});
  };
  add("hardsigmoid_backward hardswish_backward silu_backward mish_backward", {"grad_output self"});
  add("sigmoid_backward tanh_backward", {"grad_output output"});
  add("threshold_backward", {"grad_output self threshold"});
  add("hardtanh_backward", {"grad_output self min_val max_val"});
  add("leaky_relu_backward", {"grad_output self negative_slope"});
  add("softplus_backward", {"grad_output self beta threshold"});
  add("native_dropout_backward", {.operands = "grad_output mask scale", .row = "dropout"});
  add("sgn", {.operands = "self", .row = "sign"});
  registry.add("elu_backward", {.plan = elu_backward});
  registry.add("gelu_backward", {.plan = gelu_backward});
  registry.add("native_dropout", {.plan = dropout, .is_random = true});
}

void add_operators(Registry& registry) {
  add_arithmetic(registry);
  add_activations(registry);
  add_complex(registry);
  add_training(registry);
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
