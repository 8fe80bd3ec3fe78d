#include "ops/elementwise/table.h"

#include <algorithm>
#include <array>

#include "gpu/base/error.h"

namespace pumice::ops {
namespace {

using enum ElementwiseOp::Flags;

// Functions that GLSL lacks, or has only loosely, come from ops/core/math.
constexpr auto kTable = std::to_array<ElementwiseOp>({
    {"copy", 1, "a", kAny | kCheap, "a"},
    {"fill", 1, "a", kAny | kCheap, "a"},
    {"where", 3, "a != 0 ? b : c", kAny | kCheap, "is_nonzero(a) ? b : c"},
    {"nan_to_num", 4, "isnan(a) ? b : isinf(a) ? (a > 0 ? c : d) : a", kReal | kCheap,
     "mix(mix(a, mix(d.xx, c.xx, greaterThan(a, T(0))), isinf(a)), b.xx, isnan(a))"},

    {"neg", 1, "-a", kNumber | kCheap, "-a"},
    {"abs", 1, "math_abs(a)", kAny, "math_abs(a)"},
    {"sign", 1, "int(a > 0) - int(a < 0)", kAny | kCheap, "math_sign(a)"},
    {"heaviside", 2, "a == 0 ? b : T(a > 0)", kAny | kCheap},
    {"angle", 1, "isnan(a) ? a : a < 0 ? T(MATH_LONG_PI) : 0", kReal | kCheap, "math_angle(a)"},
    {"copysign", 2, "math_copysign(a, b)", kReal},

    {"conj", 1, "a", kAny | kCheap, "conjugate(a)"},

    // These two compute in the complex type of their result.
    {"complex", 2, "", kCheap, "T(a.x, b.x)"},
    {"polar", 2, "", 0, "a.x * math_cis(b.x)"},

    {"add", 3, "a + c * b", kAny | kCheap, "a + math_multiply(c, b)"},
    {"sub", 3, "a - c * b", kNumber | kCheap, "a - math_multiply(c, b)"},
    {"mul", 2, "a * b", kAny | kCheap, "math_multiply(a, b)"},
    {"div", 2, "math_divide(a, b)", kReal, "math_divide(a, b)"},
    {"reciprocal", 1, "math_divide(T(1), a)", kReal, "math_reciprocal(a)"},
    {"trunc_divide", 2, "math_trunc_divide(a, b)", kNumber},
    {"floor_divide", 2, "math_floor_divide(a, b)", kNumber},
    {"fmod", 2, "math_fmod(a, b)", kNumber},
    {"remainder", 2, "math_remainder(a, b)", kNumber},
    {"addcmul", 4, "a + d * b * c", kNumber | kCheap, "a + math_multiply(math_multiply(d, b), c)"},
    {"cap_norm", 3, "b > c ? a * math_divide(c, b + T(1e-7)) : a", kReal,
     "b.x > c.x ? a * math_divide(c.x, b.x + T_REAL(1e-7)) : a"},
    {"addcdiv", 4, "a + math_divide(d * b, c)", kReal, "a + math_divide(math_multiply(d, b), c)"},
    {"sum_of_products", 4, "a * b + c * d", kNumber | kCheap,
     "math_multiply(a, b) + math_multiply(c, d)"},
    {"difference_of_products", 4, "a * b - c * d", kNumber | kCheap,
     "math_multiply(a, b) - math_multiply(c, d)"},
    {"lerp", 3, "abs(c) < 0.5 ? a + c * (b - a) : b - (b - a) * (1 - c)", kReal | kCheap,
     "math_lerp(a, b, c)"},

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

    {"square", 1, "a * a", kAny | kCheap, "math_multiply(a, a)"},
    {"cube", 1, "a * a * a", kAny | kCheap, "math_multiply(math_multiply(a, a), a)"},
    {"sqrt", 1, "math_sqrt(a)", kReal, "math_sqrt(a)"},
    {"rsqrt", 1, "math_rsqrt(a)", kReal, "math_reciprocal(math_sqrt(a))"},
    {"hypot", 2, "math_hypot(a, b)", kReal},
    {"pow", 2, "math_pow(a, b)", kAny, "math_pow(a, b)"},

    {"exp", 1, "math_exp(a)", kReal, "math_exp(a)"},
    {"exp2", 1, "math_exp2(a)", kReal, "math_exp2(a)"},
    {"expm1", 1, "math_expm1(a)", kReal, "math_expm1(a)"},
    {"log", 1, "math_log(a)", kReal, "math_log(a)"},
    {"log2", 1, "math_log2(a)", kReal, "math_log2(a)"},
    {"log10", 1, "math_log10(a)", kReal, "math_log10(a)"},
    {"log1p", 1, "math_log1p(a)", kReal, "math_log1p(a)"},
    {"logaddexp", 2, "math_logaddexp(a, b)", kReal, "math_logaddexp(a, b)"},
    {"logaddexp2", 2,
     "a == b ? a + 1 : max(a, b) + math_log1p(math_exp2(-abs(a - b))) * T(1 / MATH_LONG_LN2)",
     kReal},
    {"xlogy", 2, "a == 0 && !isnan(b) ? 0 : a * math_log(b)", kReal},
    {"xlog1py", 2, "a == 0 && !isnan(b) ? 0 : a * math_log1p(b)", kReal},
    {"entr", 1, "a == 0 ? 0 : a < 0 ? -INFINITY : -a * math_log(a)", kReal},
    {"logit", 2, "math_logit(a < b ? b : a > 1 - b ? 1 - b : a)", kReal},

    {"sin", 1, "math_sin(a)", kReal, "math_sin(a)"},
    {"cos", 1, "math_cos(a)", kReal, "math_cos(a)"},
    {"tan", 1, "math_tan(a)", kReal, "math_tan(a)"},
    {"asin", 1, "math_asin(a)", kReal, "math_asin(a)"},
    {"acos", 1, "math_acos(a)", kReal, "math_acos(a)"},
    {"atan", 1, "math_atan(a)", kReal, "math_atan(a)"},
    {"atan2", 2, "math_atan2(a, b)", kReal},
    {"sinh", 1, "math_sinh(a)", kReal, "math_sinh(a)"},
    {"cosh", 1, "math_cosh(a)", kReal, "math_cosh(a)"},
    {"tanh", 1, "math_tanh(a)", kReal, "math_tanh(a)"},
    {"asinh", 1, "math_asinh(a)", kReal, "math_asinh(a)"},
    {"acosh", 1, "math_acosh(a)", kReal, "math_acosh(a)"},
    {"atanh", 1, "math_atanh(a)", kReal, "math_atanh(a)"},
    {"erf", 1, "math_erf(a)", kReal},
    {"erfc", 1, "math_erfc(a)", kReal},

    {"eq", 2, "a == b", kAny | kRoundsScalars | kCheap, "a == b"},
    {"ne", 2, "a != b", kAny | kRoundsScalars | kCheap, "a != b"},
    {"lt", 2, "a < b", kAny | kRoundsScalars | kCheap},
    {"le", 2, "a <= b", kAny | kRoundsScalars | kCheap},
    {"gt", 2, "a > b", kAny | kRoundsScalars | kCheap},
    {"ge", 2, "a >= b", kAny | kRoundsScalars | kCheap},
    {"isnan", 1, "math_isnan(a)", kAny, "math_isnan(a)"},
    {"isinf", 1, "math_isinf(a)", kAny, "math_isinf(a)"},
    {"isposinf", 1, "math_isinf(a) && a > 0", kAny},
    {"isneginf", 1, "math_isinf(a) && a < 0", kAny},
    {"signbit", 1, "math_signbit(a)", kAny},

    {"logical_not", 1, "a == 0", kAny | kCheap, "!is_nonzero(a)"},
    {"logical_and", 2, "a != 0 && b != 0", kAny | kCheap, "is_nonzero(a) && is_nonzero(b)"},
    {"logical_or", 2, "a != 0 || b != 0", kAny | kCheap, "is_nonzero(a) || is_nonzero(b)"},
    {"logical_xor", 2, "(a != 0) != (b != 0)", kAny | kCheap, "is_nonzero(a) != is_nonzero(b)"},
    {"bitwise_not", 1, "math_complement(a)", kBool | kInteger},
    {"bitwise_and", 2, "a & b", kBool | kInteger | kCheap},
    {"bitwise_or", 2, "a | b", kBool | kInteger | kCheap},
    {"bitwise_xor", 2, "a ^ b", kBool | kInteger | kCheap},
    {"bitwise_left_shift", 2, "math_shift_left(a, b)", kInteger},
    {"bitwise_right_shift", 2, "math_shift_right(a, b)", kInteger},

    {"relu", 1, "a < 0 ? T(0) : a", kNumber | kCheap},
    {"add_relu", 3, "math_maximum(a + c * b, T(0))", kNumber},
    {"threshold", 3, "a <= b ? c : a", kNumber | kCheap},
    {"leaky_relu", 2, "a > 0 ? a : a * b", kReal | kCheap},
    {"elu", 4, "a > 0 ? a * c : math_expm1(a * d) * (b * c)", kReal},
    {"hardshrink", 2, "abs(a) <= b ? T(0) : a", kReal | kCheap},
    {"softshrink", 2, "abs(a) <= b ? T(0) : a > 0 ? a - b : a + b", kReal | kCheap},
    {"hardsigmoid", 1, "math_hardsigmoid(a)", kReal},
    {"hardswish", 1, "a * math_hardsigmoid(a)", kReal},
    {"sigmoid", 1, "math_sigmoid(a)", kReal, "math_sigmoid(a)"},
    {"silu", 1, "a * math_sigmoid(a)", kReal, "math_multiply(a, math_sigmoid(a))"},
    {"glu", 2, "a * math_sigmoid(b)", kReal},
    {"gelu", 1, "math_gelu(a)", kReal},
    {"gelu_tanh", 1, "math_gelu_tanh(a)", kReal},
    {"mish", 1, "math_mish(a)", kReal},
    {"softplus", 3, "a * b > c ? a : math_softplus(a * b) / b", kReal},
    {"log_sigmoid", 1, "-math_softplus(-a)", kReal},
    {"dropout", 3, "a * b * c", kReal | kCheap},
    {"rrelu_slope", 2, "a <= 0 ? b : 1", kReal | kCheap},

    // `a` is the gradient, and `b` what the forward pass saved.
    {"threshold_backward", 3, "b <= c ? T(0) : a", kNumber | kCheap},
    {"hardtanh_backward", 4, "b <= c || b >= d ? 0 : a", kReal | kCheap},
    {"leaky_relu_backward", 3, "b > 0 ? a : a * c", kReal | kCheap},
    {"prelu_weight_backward", 2, "b > 0 ? 0 : a * b", kReal | kCheap},
    {"elu_backward", 5, "b <= 0 ? a * e * (c * d) * math_exp(b * e) : a * d", kReal},
    {"elu_result_backward", 5, "b <= 0 ? a * e * (b + c * d) : a * d", kReal | kCheap},
    {"shrink_backward", 3, "abs(b) <= c ? 0 : a", kReal | kCheap},
    {"hardsigmoid_backward", 2, "abs(b) < 3 ? a * (T(1) / 6) : 0", kReal | kCheap},
    {"hardswish_backward", 2, "b <= -3 ? 0 : b < 3 ? a * (b * (T(1) / 3) + 0.5) : a",
     kReal | kCheap},
    {"sigmoid_backward", 2, "a * (1 - b) * b", kReal | kCheap,
     "math_multiply(a, conjugate(math_multiply(T(1, 0) - b, b)))"},
    {"tanh_backward", 2, "a * ((1 - b) * (1 + b))", kReal | kCheap,
     "math_multiply(a, conjugate(math_multiply(T(1, 0) - b, T(1, 0) + b)))"},
    {"logit_backward", 4, "b < c || b > 1 - c ? d : math_divide(a, b * (1 - b))", kReal},
    {"silu_backward", 2, "a * math_silu_slope(b)", kReal},
    {"glu_gate_backward", 3, "a * b * math_sigmoid_slope(c)", kReal},
    {"gelu_backward", 2, "a * math_gelu_slope(b)", kReal},
    {"gelu_tanh_backward", 2, "a * math_gelu_tanh_slope(b)", kReal},
    {"mish_backward", 2, "a * math_mish_slope(b)", kReal},
    {"softplus_backward", 4, "b * c > d ? a : a * math_sigmoid(b * c)", kReal},
    {"log_sigmoid_backward", 2, "a * math_sigmoid(-b)", kReal},

    {"mse_loss", 2, "(a - b) * (a - b)", kReal | kCheap},
    {"smooth_l1_loss", 3,
     "abs(a - b) < c ? math_divide(0.5 * (a - b) * (a - b), c) : abs(a - b) - 0.5 * c", kReal},
    {"huber_loss", 3, "abs(a - b) < c ? 0.5 * (a - b) * (a - b) : c * (abs(a - b) - 0.5 * c)",
     kReal | kCheap},
    {"binary_cross_entropy", 3,
     "c * ((b - 1) * math_maximum(math_log1p(-a), -100) - b * math_maximum(math_log(a), -100))",
     kReal},

    // `a` is the gradient, `b` the input, `c` the target, `d` the scale of the reduction (1 / N for
    // a mean), and `e` the loss's beta, delta or weight.
    {"mse_loss_backward", 4, "2 * d * (b - c) * a", kReal | kCheap},
    {"smooth_l1_loss_backward", 5,
     "d * a * (b - c <= -e ? -1 : b - c >= e ? 1 : math_divide(b - c, e))", kReal},
    {"huber_loss_backward", 5, "d * a * (b - c < -e ? -e : b - c > e ? e : b - c)", kReal | kCheap},
    {"binary_cross_entropy_backward", 5,
     "math_divide(a * (b - c), math_maximum((1 - b) * b, 1e-12)) * e * d", kReal},

    {"gcd", 2, "special_gcd(a, b)", kInteger | kSpecial},
    {"lcm", 2, "special_lcm(a, b)", kInteger | kSpecial},
    {"nextafter", 4, "special_next_bits(a, b, c, d)", kInteger | kSpecial},
    {"frexp_mantissa", 1, "special_frexp(a).mantissa", kReal | kSpecial},
    {"frexp_exponent", 1, "special_frexp(a).exponent", kReal | kSpecial},
    {"ldexp", 2, "special_ldexp(a, b)", kReal | kSpecial},

    {"lgamma", 1, "special_lgamma(a)", kReal | kSpecial},
    {"digamma", 1, "special_digamma(a)", kReal | kSpecial},
    {"trigamma", 1, "special_trigamma(a)", kReal | kSpecial},
    {"polygamma", 3, "special_zeta(b, a) * c", kReal | kSpecial},
    {"zeta", 2, "special_zeta(a, b)", kReal | kSpecial},
    {"igamma", 2, "special_incomplete_gamma(a, b, false)", kReal | kSpecial},
    {"igammac", 2, "special_incomplete_gamma(a, b, true)", kReal | kSpecial},

    {"erfcx", 1, "special_erfcx(a)", kReal | kSpecial},
    {"erfinv", 1, "special_erfinv(a)", kReal | kSpecial},
    {"ndtri", 1, "special_ndtri(a)", kReal | kSpecial},
    {"log_ndtr", 1, "special_log_ndtr(a)", kReal | kSpecial},

    {"sinc", 1, "special_sinc(SPECIAL_PI * a)", kReal | kSpecial, "math_sinc(a)"},
    {"spherical_bessel_j0", 1, "special_sinc(isinf(a) ? 1 : a) * T(!isinf(a))", kReal | kSpecial},
    {"i0", 1, "special_bessel_i(0, a, false)", kReal | kSpecial},
    {"i0e", 1, "special_bessel_i(0, a, true)", kReal | kSpecial},
    {"i1", 1, "special_bessel_i(1, a, false)", kReal | kSpecial},
    {"i1e", 1, "special_bessel_i(1, a, true)", kReal | kSpecial},
    {"modified_bessel_k0", 1, "special_scaled_bessel_k(0, a) * math_exp(-a)", kReal | kSpecial},
    {"modified_bessel_k1", 1, "special_scaled_bessel_k(1, a) * math_exp(-a)", kReal | kSpecial},
    {"scaled_modified_bessel_k0", 1, "special_scaled_bessel_k(0, a)", kReal | kSpecial},
    {"scaled_modified_bessel_k1", 1, "special_scaled_bessel_k(1, a)", kReal | kSpecial},
    {"airy_ai", 1, "special_airy_ai(a)", kReal | kSpecial},
    {"bessel_j0", 1, "special_bessel(0, a).j", kReal | kSpecial},
    {"bessel_j1", 1, "special_bessel(1, a).j", kReal | kSpecial},
    {"bessel_y0", 1, "special_bessel(0, a).y", kReal | kSpecial},
    {"bessel_y1", 1, "special_bessel(1, a).y", kReal | kSpecial},

    {"chebyshev_polynomial_t", 2, "special_chebyshev(a, b, 1, 0)", kReal | kSpecial},
    {"chebyshev_polynomial_u", 2, "special_chebyshev(a, b, 2, 0)", kReal | kSpecial},
    {"chebyshev_polynomial_v", 2, "special_chebyshev(a, b, 2, -1)", kReal | kSpecial},
    {"chebyshev_polynomial_w", 2, "special_chebyshev(a, b, 2, 1)", kReal | kSpecial},
    {"shifted_chebyshev_polynomial_t", 2, "special_chebyshev(a + a - 1, b, 1, 0)",
     kReal | kSpecial},
    {"shifted_chebyshev_polynomial_u", 2, "special_chebyshev(a + a - 1, b, 2, 0)",
     kReal | kSpecial},
    {"shifted_chebyshev_polynomial_v", 2, "special_chebyshev(a + a - 1, b, 2, -1)",
     kReal | kSpecial},
    {"shifted_chebyshev_polynomial_w", 2, "special_chebyshev(a + a - 1, b, 2, 1)",
     kReal | kSpecial},
    {"hermite_polynomial_h", 2, "special_hermite(a, b, 2)", kReal | kSpecial},
    {"hermite_polynomial_he", 2, "special_hermite(a, b, 1)", kReal | kSpecial},
    {"laguerre_polynomial_l", 2, "special_laguerre(a, b)", kReal | kSpecial},
    {"legendre_polynomial_p", 2, "special_legendre(a, b)", kReal | kSpecial},
});

}  // namespace

bool ElementwiseOp::accepts(DType dtype) const {
  if (is_complex(dtype)) return complex_expression.text() != nullptr;
  if (dtype == DType::kBool) return (flags & kBool) != 0;
  if (dtype == DType::kFloat64) return (flags & kDouble) != 0;
  return (flags & (is_float(dtype) ? kFloat : kInteger)) != 0;
}

const ElementwiseOp& elementwise_op(std::string_view name) {
  const auto found = std::ranges::find_if(kTable, [&](auto& op) { return name == op.name.text(); });
  if (found == kTable.end()) fail("there is no elementwise operator called ", name);
  return *found;
}

const ElementwiseOp* power_op(double exponent) {
  static const auto rows = std::to_array<std::pair<double, const ElementwiseOp*>>({
      {2, &elementwise_op("square")},
      {3, &elementwise_op("cube")},
      {1, &elementwise_op("copy")},
      {0.5, &elementwise_op("sqrt")},
      {-0.5, &elementwise_op("rsqrt")},
      {-1, &elementwise_op("reciprocal")},
  });
  for (const auto& [power, row] : rows) {
    if (power == exponent) return row;
  }
  return nullptr;
}

}  // namespace pumice::ops
