// PyTorch's _scaled_mm: the product of two float8 matrices, with float32 sums.
#pragma once

#include <optional>

#include "ops/core/view.h"

namespace pumice::ops {

struct ScaledMatmul {
  View a;        // [m, k]
  View b;        // [k, n]
  View scale_a;  // one float32, or [m, 1]
  View scale_b;  // one float32, or [1, n]
  std::optional<View> bias;
  std::optional<View> scale_result;  // one float32, which divides a float8 result
};

// Throws for operands that do not fit each other.
Dims scaled_matmul_sizes(const ScaledMatmul& product);

// out = (a * scale_a) @ (b * scale_b) + bias. `out` is contiguous.
void scaled_matmul(Device& device, const ScaledMatmul& product, const View& out);

}  // namespace pumice::ops
