#include "ops/fake_quantize/fake_quantize.h"

#include "ops/core/assertion/assertion.h"
#include "ops/core/layout.h"
#include "ops/reduction/reduce/reduce.h"

// The rows below take the input as a, the scale as b, the zero point as c, and the range as d to e.
// As on the CPU, the input is multiplied by a float32 reciprocal, which decides the ties.
#define INVERSE "T(math_divide(1.0, float(b)))"
#define ROUNDED_FIRST "(math_round(a * " INVERSE ") + math_trunc(c))"
#define ADDED_FIRST "math_round(a * " INVERSE " + c)"

// A NaN input takes the lowest level. A NaN for d switches quantization off.
#define VALUE_AT(level, zero) \
  "isnan(d) ? a : ((" level " >= d ? min(" level ", e) : d) - " zero ") * T(float(b))"
#define IS_INSIDE(level) "isnan(d) || (" level " >= d && " level " <= e)"

namespace pumice::ops {
namespace {

using enum ElementwiseOp::Flags;

struct Rounding {
  ElementwiseOp value;
  ElementwiseOp mask;
};

constexpr Rounding kRoundsFirst = {
    {"fake_quantize", 5, VALUE_AT(ROUNDED_FIRST, "math_trunc(c)"), kReal},
    {"fake_quantize_mask", 5, IS_INSIDE(ROUNDED_FIRST), kReal},
};

constexpr Rounding kAddsFirst = {
    {"fake_quantize", 5, VALUE_AT(ADDED_FIRST, "c"), kReal},
    {"fake_quantize_mask", 5, IS_INSIDE(ADDED_FIRST), kReal},
};

// The derivative of the value by the scale.
constexpr ElementwiseOp kSlope = {"fake_quantize_slope", 5,
                                  ADDED_FIRST " > e ? e - c : " ADDED_FIRST " >= d ? ((" ADDED_FIRST
                                              " - c) * b - a) * " INVERSE " : d - c",
                                  kReal};

constexpr ElementwiseOp kUnlessDisabled = {"fake_quantize_switch", 2, "a != 0 ? b : NAN", kFloat};
constexpr ElementwiseOp kIsWithin = {"is_within", 3, "a >= b && a <= c", kInteger};
constexpr ElementwiseOp kZeroPoint = {"zero_point", 3,
                                      "math_minimum(math_maximum(math_round(a), b), c)", kFloat};
constexpr ElementwiseOp kZeroPointByTruncation = {
    "zero_point", 3, "math_trunc(math_minimum(math_maximum(a + 0.5, b), c))", kFloat};
constexpr ElementwiseOp kScaleTerm = {"fake_quantize_scale_backward", 3, "a * b * c", kReal};
constexpr ElementwiseOp kZeroPointTerm = {"fake_quantize_zero_point_backward", 4,
                                          "a != 0 ? 0 : -b * c * d", kReal};

DType compute_type_for(const View& input, QuantizedRange range) {
  if (!is_float(input.dtype)) fail("fake quantization takes floats, not ", name_of(input.dtype));
  if (range.min > range.max) fail("`quant_min` should be less than or equal to `quant_max`.");
  return computed_as(input.dtype);
}

}  // namespace

void fake_quantize(Device& device, const View& input, const AffineLevels& levels, const View& out,
                   const View& mask, const std::optional<View>& enabled) {
  const DType dtype = compute_type_for(input, levels.range);
  Operand lowest = Scalar(levels.range.min);
  std::optional<Scratch> switched;
  if (enabled) {
    switched.emplace(device, DType::kFloat32, Dims{});
    elementwise(device, kUnlessDisabled, DType::kFloat32, {*enabled, lowest}, switched->view());
    lowest = switched->view();
  }
  const Rounding& rows = levels.adds_first ? kAddsFirst : kRoundsFirst;
  const std::array<Operand, 5> operands = {input, levels.scale, levels.zero_point, lowest,
                                           Scalar(levels.range.max)};
  elementwise(device, rows.value, dtype, operands, out);
  elementwise(device, rows.mask, dtype, operands, mask);
}

void assert_within(Device& device, const View& zero_point, QuantizedRange range) {
  const Scratch is_within(device, DType::kBool, zero_point.sizes);
  elementwise(device, kIsWithin, DType::kInt64, {zero_point, Scalar(range.min), Scalar(range.max)},
              is_within.view());
  assert_each(device, is_within.view(), "x != 0",
              "`zero_point` must be between `quant_min` and `quant_max`.");
}

void fake_quantize_learned(Device& device, const View& input, const LearnedLevels& levels,
                           const View& out) {
  const DType dtype = compute_type_for(input, levels.range);
  const Scalar min = levels.range.min;
  const Scalar max = levels.range.max;
  const Scratch zero(device, DType::kFloat32, levels.zero_point.sizes);
  elementwise(device, kZeroPoint, DType::kFloat32, {levels.zero_point, min, max}, zero.view());
  elementwise(device, kRoundsFirst.value, dtype, {input, levels.scale, zero.view(), min, max}, out);
}

void fake_quantize_learned_backward(Device& device, const View& grad, const View& input,
                                    const LearnedLevels& levels, double factor,
                                    const LearnedGradients& gradients) {
  static const ElementwiseOp& multiply = elementwise_op("mul");
  static const Reduction& sum = reduction("sum");
  const DType dtype = compute_type_for(input, levels.range);
  if (input.count() == 0) {
    fill(device, gradients.scale, 0);
    return fill(device, gradients.zero_point, 0);
  }
  const Scalar min = levels.range.min;
  const Scalar max = levels.range.max;

  // PyTorch's backward passes round otherwise than its forward pass, and than each other.
  const Scratch zero(device, DType::kFloat32, levels.zero_point.sizes);
  elementwise(device, levels.is_per_channel ? kZeroPoint : kZeroPointByTruncation, DType::kFloat32,
              {levels.zero_point, min, max}, zero.view());
  const std::array<Operand, 5> operands = {input, levels.scale, zero.view(), min, max};

  const Scratch memory(device, dtype, input.sizes);
  const View terms = dense(memory.view().data, dtype, input.sizes, order_of(gradients.input));
  DimSet shared;
  for (int dim = 0; dim < input.rank(); ++dim) shared[dim] = levels.scale.sizes[dim] == 1;

  elementwise(device, kSlope, dtype, operands, terms);
  elementwise(device, kScaleTerm, dtype, {terms, grad, Scalar(factor)}, terms);
  reduce(device, sum, dtype, terms, shared, {gradients.scale});

  elementwise(device, kAddsFirst.mask, dtype, operands, terms);
  elementwise(device, multiply, dtype, {terms, grad}, gradients.input);
  elementwise(device, kZeroPointTerm, dtype, {terms, grad, levels.scale, Scalar(factor)}, terms);
  reduce(device, sum, dtype, terms, shared, {gradients.zero_point});
}

}  // namespace pumice::ops
