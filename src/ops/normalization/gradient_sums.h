// sum(dy) and sum(dy * xhat), from which the gradients of every normalisation follow. dy is the
// output's gradient, and xhat the standardised input.
#pragma once

#include <optional>

#include "ops/core/row_mapping/rows.h"

namespace pumice::ops {

// Turns x into xhat = (x - centre) * scale. Those two lie along the one dimension that is kept, or
// the one that is summed.
struct Standardisation {
  enum class Along : uint8_t { kKept, kSummed };

  Along along = Along::kKept;
  std::optional<View> centre = {};
  std::optional<View> scale = {};  // only along kSummed: otherwise it can wait for the sum
};

// Each sum has the kept dimensions alone, and is left out if it is not wanted.
struct GradientSums {
  std::optional<View> sum_dy;
  std::optional<View> sum_dy_xhat;
};

// Reads `input` and `gradient` once, in a deterministic split reduction.
void sum_gradients(Device& device, const View& input, const View& gradient, DimSet dims,
                   const Standardisation& standardisation, const GradientSums& sums);

}  // namespace pumice::ops
