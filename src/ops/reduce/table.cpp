#include "ops/reduce/table.h"

#include <algorithm>
#include <array>

#include "gpu/error.h"

namespace pumice::ops {
namespace {

using gpu::Name;
using enum Accumulator::Fields;
using enum Reduction::Domain;

constexpr Accumulator kSum{"State(0)", "State(a.value + x)", "State(a.value + b.value)"};
constexpr Accumulator kProduct{"State(1)", "State(a.value * x)", "State(a.value * b.value)"};
constexpr Accumulator kAnd{"State(1)", "State(a.value & x)", "State(a.value & b.value)"};
constexpr Accumulator kOr{"State(0)", "State(a.value | x)", "State(a.value | b.value)"};

constexpr Accumulator kHighest{"State(T_LOWEST)", "State(math_maximum(a.value, x))",
                               "State(math_maximum(a.value, b.value))"};
constexpr Accumulator kLowest{"State(T_HIGHEST)", "State(math_minimum(a.value, x))",
                              "State(math_minimum(a.value, b.value))"};

// An identity wins only where the whole row equals it, and then position 0 is right.
constexpr Accumulator kFirstHighest{
    "State(T_LOWEST, 0)", "replaced_if(is_above(x, a.value), a, State(x, position))",
    "better_of(a, b, is_above(a.value, b.value), is_above(b.value, a.value))", kPosition};
constexpr Accumulator kFirstLowest{
    "State(T_HIGHEST, 0)", "replaced_if(is_below(x, a.value), a, State(x, position))",
    "better_of(a, b, is_below(a.value, b.value), is_below(b.value, a.value))", kPosition};

constexpr Accumulator kWelford{"State(0, 0, 0)", "moments_with(a, x)", "moments_of_both(a, b)",
                               kMoments};

constexpr auto kTable = std::to_array<Reduction>({
    {"sum", kAny, kSum, "a.value"},
    {"mean", kReal, kSum, "math_divide(a.value, divisor)"},
    {"prod", kAny, kProduct, "a.value"},
    {"all", kAny, kAnd, "a.value"},  // these two are computed in bool
    {"any", kAny, kOr, "a.value"},
    {"amax", kAny, kHighest, "a.value"},
    {"amin", kAny, kLowest, "a.value"},
    {"argmax", kAny, kFirstHighest, "a.tally", Name("a.value")},
    {"argmin", kAny, kFirstLowest, "a.tally", Name("a.value")},
    {"var", kReal, kWelford, "math_divide(a.spread, divisor)", Name("mean_of(a)")},
    {"std", kReal, kWelford, "math_sqrt(math_divide(a.spread, divisor))", Name("mean_of(a)")},
});

}  // namespace

const Reduction& reduction(std::string_view name) {
  const auto found = std::ranges::find_if(kTable, [&](auto& op) { return name == op.name.text(); });
  if (found == kTable.end()) fail("there is no reduction called ", name);
  return *found;
}

}  // namespace pumice::ops
