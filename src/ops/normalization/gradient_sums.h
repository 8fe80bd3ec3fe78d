// The two sums from which the gradients of every normalisation follow.
#pragma once

#include <optional>

#include "ops/core/rows/rows.h"

namespace pumice::ops {

// Turns x into (x - centre) * scale. The vectors run along the one dimension that is kept, or the
// one that is summed.
struct Standardisation {
  enum class Along : uint8_t { kKept, kSummed };

  Along along = Along::kKept;
  std::optional<View> centre = {};
  std::optional<View> scale = {};  // only along kSummed: otherwise it can wait for the sum
};

// Each has the kept dimensions alone.
struct GradientSums {
  std::optional<View> plain;     // of the gradient
  std::optional<View> weighted;  // of the gradient times the standardised input
};

// Reads `input` and `gradient` once, and gives the same bits each time.
void sum_gradients(Device& device, const View& input, const View& gradient, DimSet dims,
                   const Standardisation& standardisation, const GradientSums& sums);

}  // namespace pumice::ops
