// Linear layers that share an input of a few rows, as one GEMV dispatch. Each reads its own weights
// where they are.
#pragma once

#include <vector>

#include "ops/gemm/gemm.h"

namespace pumice::ops {

struct Linear {
  View weight;  // [n, k], or the bytes of quantized weights
  std::optional<View> bias;
  View out;                                                 // contiguous [m, n]
  std::optional<Quantization> quantization = std::nullopt;  // without scales

  const WeightFormat* format() const { return quantization ? quantization->format : nullptr; }
};

struct Siblings {
  static constexpr size_t kMaxLinears = 3;

  View input;  // [m, k]
  std::vector<Linear> linears;

  // Set by run_siblings: the first result is the Twin of the second (see fusion.h).
  bool are_paired = false;
};

// A call of matmul() as a single sibling, if it could be one.
std::optional<Siblings> as_siblings(Device& device, const View& a, const View& b, const View& out,
                                    const Epilogue& epilogue);

std::optional<Siblings> as_siblings(Device& device, const View& input, const Linear& linear);

// For two or more, of one format.
void run_siblings(Device& device, Siblings& siblings);

}  // namespace pumice::ops
