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
    {"nan_to_num", 4, "isnan(a) ? b : isinf(a) ? (a > 0 ? c : d) : a", kReal},

    {"neg", 1, "-a", kNumber},
    {"abs", 1, "math_abs(a)", kAny},
    {"sign", 1, "int(a > 0) - int(a < 0)", kAny},
    {"copysign", 2, "math_copysign(a, b)", kReal},

    {"add", 3, "a + c * b", kAny},
    {"sub", 3, "a - c * b", kNumber},
    {"mul", 2, "a * b", kAny},
    {"div", 2, "math_divide(a, b)", kReal},
    {"reciprocal", 1, "math_divide(T(1), a)", kReal},
    {"trunc_divide", 2, "math_trunc_divide(a, b)", kNumber},
    {"floor_divide", 2, "math_floor_divide(a, b)", kInteger | kFloat},
    {"fmod", 2, "math_fmod(a, b)", kInteger | kFloat},
    {"remainder", 2, "math_remainder(a, b)", kInteger | kFloat},
    {"addcmul", 4, "a + d * b * c", kNumber},
    {"addcdiv", 4, "a + math_divide(d * b, c)", kReal},
    {"lerp", 3, "abs(c) < 0.5 ? a + c * (b - a) : b - (b - a) * (1 - c)", kReal},

    {"floor", 1, "math_floor(a)", kNumber},
    {"ceil", 1, "math_ceil(a)", kNumber},
    {"trunc", 1, "math_trunc(a)", kNumber},
    {"round", 1, "math_round(a)", kNumber},
    {"round_to_fraction", 2, "math_divide(math_round(a * b), b)", kReal},
    {"round_to_multiple", 2, "math_round(math_divide(a, b)) * b", kReal},
    {"frac", 1, "a - math_trunc(a)", kReal},

    {"maximum", 2, "math_maximum(a, b)", kAny},
    {"minimum", 2, "math_minimum(a, b)", kAny},
    {"fmax", 2, "a > b || math_isnan(b) ? a : b", kAny},
    {"fmin", 2, "a < b || math_isnan(b) ? a : b", kAny},
    {"clamp", 3, "math_minimum(math_maximum(a, b), c)", kNumber},

    {"square", 1, "a * a", kAny},
    {"cube", 1, "a * a * a", kAny},
    {"sqrt", 1, "math_sqrt(a)", kReal},
    {"rsqrt", 1, "math_rsqrt(a)", kReal},
    {"hypot", 2, "math_hypot(a, b)", kFloat},
    {"pow", 2, "math_pow(a, b)", kBool | kInteger | kFloat},

    {"exp", 1, "math_exp(a)", kFloat},
    {"exp2", 1, "math_exp2(a)", kFloat},
    {"expm1", 1, "math_expm1(a)", kFloat},
    {"log", 1, "math_log(a)", kFloat},
    {"log2", 1, "math_log2(a)", kFloat},
    {"log10", 1, "math_log10(a)", kFloat},
    {"log1p", 1, "math_log1p(a)", kFloat},
    {"logaddexp", 2, "math_logaddexp(a, b)", kFloat},
    {"xlogy", 2, "a == 0 && !isnan(b) ? 0 : a * math_log(b)", kFloat},
    {"logit", 2, "math_logit(a < b ? b : a > 1 - b ? 1 - b : a)", kFloat},

    {"sin", 1, "math_sin(a)", kFloat},
    {"cos", 1, "math_cos(a)", kFloat},
    {"tan", 1, "math_tan(a)", kFloat},
    {"asin", 1, "math_asin(a)", kFloat},
    {"acos", 1, "math_acos(a)", kFloat},
    {"atan", 1, "math_atan(a)", kFloat},
    {"atan2", 2, "math_atan2(a, b)", kFloat},
    {"sinh", 1, "math_sinh(a)", kFloat},
    {"cosh", 1, "math_cosh(a)", kFloat},
    {"tanh", 1, "math_tanh(a)", kFloat},
    {"asinh", 1, "math_asinh(a)", kFloat},
    {"acosh", 1, "math_acosh(a)", kFloat},
    {"atanh", 1, "math_atanh(a)", kFloat},
    {"erf", 1, "math_erf(a)", kFloat},
    {"erfc", 1, "math_erfc(a)", kFloat},

    {"eq", 2, "a == b", kAny | kRoundsScalars},
    {"ne", 2, "a != b", kAny | kRoundsScalars},
    {"lt", 2, "a < b", kAny | kRoundsScalars},
    {"le", 2, "a <= b", kAny | kRoundsScalars},
    {"gt", 2, "a > b", kAny | kRoundsScalars},
    {"ge", 2, "a >= b", kAny | kRoundsScalars},
    {"isnan", 1, "math_isnan(a)", kAny},
    {"isinf", 1, "math_isinf(a)", kAny},
    {"isposinf", 1, "math_isinf(a) && a > 0", kAny},
    {"isneginf", 1, "math_isinf(a) && a < 0", kAny},
    {"signbit", 1, "math_signbit(a)", kAny},

    {"logical_not", 1, "a == 0", kAny},
    {"logical_and", 2, "a != 0 && b != 0", kAny},
    {"logical_or", 2, "a != 0 || b != 0", kAny},
    {"logical_xor", 2, "(a != 0) != (b != 0)", kAny},
    {"bitwise_not", 1, "math_complement(a)", kBool | kInteger},
    {"bitwise_and", 2, "a & b", kBool | kInteger},
    {"bitwise_or", 2, "a | b", kBool | kInteger},
    {"bitwise_xor", 2, "a ^ b", kBool | kInteger},
    {"bitwise_left_shift", 2, "math_shift_left(a, b)", kInteger},
    {"bitwise_right_shift", 2, "math_shift_right(a, b)", kInteger},

    {"relu", 1, "a < 0 ? T(0) : a", kNumber},
    {"threshold", 3, "a <= b ? c : a", kNumber},
    {"leaky_relu", 2, "a > 0 ? a : a * b", kReal},
    {"elu", 4, "a > 0 ? a * c : math_expm1(a * d) * (b * c)", kFloat},
    {"hardshrink", 2, "abs(a) <= b ? T(0) : a", kReal},
    {"softshrink", 2, "abs(a) <= b ? T(0) : a > 0 ? a - b : a + b", kReal},
    {"hardsigmoid", 1, "math_hardsigmoid(a)", kFloat},
    {"hardswish", 1, "a * math_hardsigmoid(a)", kFloat},
    {"sigmoid", 1, "math_sigmoid(a)", kFloat},
    {"silu", 1, "a * math_sigmoid(a)", kFloat},
    {"glu", 2, "a * math_sigmoid(b)", kFloat},
    {"gelu", 1, "math_gelu(a)", kFloat},
    {"gelu_tanh", 1, "math_gelu_tanh(a)", kFloat},
    {"mish", 1, "math_mish(a)", kFloat},
    {"softplus", 3, "a * b > c ? a : math_softplus(a * b) / b", kFloat},
    {"log_sigmoid", 1, "-math_softplus(-a)", kFloat},
    {"log_sigmoid_backward", 2, "a * math_sigmoid(-b)", kFloat},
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
