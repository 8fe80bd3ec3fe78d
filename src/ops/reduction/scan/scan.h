// Inclusive scans along one dimension: prefix sums, products and extremes.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct Scan {
  gpu::Name name;
  gpu::Name identity;
  gpu::Name combine;  // commutative GLSL that merges the States `a` and `b` of team_scan.glsl
};

inline constexpr Scan kCumsum{"cumsum", "0", "State(a.value + b.value)"};
inline constexpr Scan kCumprod{"cumprod", "1", "State(math_multiply(a.value, b.value))"};
inline constexpr Scan kLogcumsumexp{"logcumsumexp", "-INFINITY",
                                    "State(math_logaddexp(a.value, b.value))"};

// These two need `positions`. NaN beats every number, and the last of equals wins.
inline constexpr Scan kCummax{"cummax", "T_LOWEST",
                              "winner(a, b, a.value > b.value, b.value > a.value)"};
inline constexpr Scan kCummin{"cummin", "T_HIGHEST",
                              "winner(a, b, a.value < b.value, b.value < a.value)"};

// The views have one shape, of at least one dimension. `in` is cast to the dtype of `out`, and may
// be `out` itself.
void scan(Device& device, const Scan& op, const View& in, int dim, const View& out,
          const std::optional<View>& positions = {});

}  // namespace pumice::ops
