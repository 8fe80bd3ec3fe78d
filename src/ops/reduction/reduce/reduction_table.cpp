#include "ops/reduction/reduce/reduction_table.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "gpu/base/error.h"

namespace pumice::ops {
namespace {

using gpu::Name;
using enum Accumulator::Fields;
using enum Reduction::Domain;

constexpr Accumulator summing(Name update) {
  return {"State(T(0))", update, "State(a.value + b.value)"};
}

constexpr Accumulator kSum = summing("State(a.value + x)");
constexpr Accumulator kNanSum = summing("State(a.value + (IS_NAN(element) ? T(0) : x))");
constexpr Accumulator kCount = summing("State(a.value + T(is_nonzero(element)))");
constexpr Accumulator kSumOfMagnitudes = summing("State(a.value + abs(x))");
constexpr Accumulator kSumOfSquares = summing("State(fma(x, x, a.value))");
constexpr Accumulator kSumOfPowers = summing("State(a.value + math_pow(abs(x), args.power))");

constexpr Accumulator kProduct{"State(T_FROM(1))", "State(math_multiply(a.value, x))",
                               "State(math_multiply(a.value, b.value))"};
constexpr Accumulator kAnd{"State(1)", "State(a.value & x)", "State(a.value & b.value)"};
constexpr Accumulator kOr{"State(0)", "State(a.value | x)", "State(a.value | b.value)"};
constexpr Accumulator kXor{"State(0)", "State(a.value ^ x)", "State(a.value ^ b.value)"};

constexpr Accumulator kAmax{"State(T_LOWEST)", "State(math_maximum(a.value, x))",
                            "State(math_maximum(a.value, b.value))"};
constexpr Accumulator kAmin{"State(T_HIGHEST)", "State(math_minimum(a.value, x))",
                            "State(math_minimum(a.value, b.value))"};
constexpr Accumulator kAbsMax{"State(0)", "State(math_maximum(a.value, abs(x)))", kAmax.combine};
constexpr Accumulator kAbsMin{kAmin.identity, "State(math_minimum(a.value, abs(x)))",
                              kAmin.combine};

// An identity wins only where the whole row equals it, and then position 0 is right.
constexpr Accumulator kArgmax{
    "State(T_LOWEST, 0)", "replaced_if(is_above(x, a.value), a, State(x, position))",
    "better_of(a, b, is_above(a.value, b.value), is_above(b.value, a.value))", kPosition};
constexpr Accumulator kArgmin{
    "State(T_HIGHEST, 0)", "replaced_if(is_below(x, a.value), a, State(x, position))",
    "better_of(a, b, is_below(a.value, b.value), is_below(b.value, a.value))", kPosition};

constexpr Accumulator kWelford{"State(T(0), 0, T(0))", "welford_update(a, x)",
                               "welford_combine(a, b)", kMoments};

constexpr auto kTable = std::to_array<Reduction>({
    {"sum", kAny, kSum, "a.value"},
    {"nansum", kAny, kNanSum, "a.value"},
    {"count_nonzero", kNotComplex, kCount, "a.value"},
    {"xor", kNotComplex, kXor, "a.value"},
    {"mean", kRealOrComplex, kSum, "math_divide(a.value, divisor)"},
    {"prod", kAny, kProduct, "a.value"},
    {"all", kNotComplex, kAnd, "a.value"},  // these two are computed in bool
    {"any", kNotComplex, kOr, "a.value"},
    {"amax", kNotComplex, kAmax, "a.value"},
    {"amin", kNotComplex, kAmin, "a.value"},
    {"argmax", kNotComplex, kArgmax, "a.count", Name("a.value")},
    {"argmin", kNotComplex, kArgmin, "a.count", Name("a.value")},
    {"var", kRealOrComplex, kWelford, "variance_of(a, divisor)", Name("mean_of(a)")},
    {"std", kRealOrComplex, kWelford, "math_sqrt(variance_of(a, divisor))", Name("mean_of(a)")},
    {"norm_1", kNorm, kSumOfMagnitudes, "a.value"},
    {"norm_2", kNorm, kSumOfSquares, "math_sqrt(a.value)"},
    {"norm_infinity", kNorm, kAbsMax, "a.value"},
    {"norm_minus_infinity", kNorm, kAbsMin, "a.value"},
    {"norm_p", kPower, kSumOfPowers, "math_pow(a.value, math_divide(T(1), args.power))"},
});

}  // namespace

const Reduction& reduction(std::string_view name) {
  const auto found = std::ranges::find_if(kTable, [&](auto& op) { return name == op.name.text(); });
  if (found == kTable.end()) fail("there is no reduction called ", name);
  return *found;
}

const Reduction& norm_reduction(double power) {
  if (power == 2) return reduction("norm_2");
  if (power == 1) return reduction("norm_1");
  if (power == 0) return reduction("count_nonzero");
  if (std::isinf(power)) return reduction(power > 0 ? "norm_infinity" : "norm_minus_infinity");
  return reduction("norm_p");
}

}  // namespace pumice::ops
