// Linear layers that share an input of a few rows, as one GEMV dispatch. Each reads its own weights
// where they are.
#pragma once

#include <vector>

#include "ops/gemm/epilogue/output.h"

namespace pumice::ops {

struct Linear {
  View weight;  // [n, k]
  std::optional<View> bias;
  View out;  // contiguous [m, n]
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

// For two or more.
void run_siblings(Device& device, Siblings& siblings);

}  // namespace pumice::ops
