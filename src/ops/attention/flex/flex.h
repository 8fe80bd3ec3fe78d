// FlexAttention: the user's mask and score functions, which run inside the attention kernels.
#pragma once

#include <optional>
#include <vector>

#include "ops/core/fusion/chain.h"

namespace pumice::ops {

// A function of one score, made of a chain's steps. The first steps are kPosition, and stand for
// its parameters. A kLoad reads one element of its view, and has an index for each dimension as its
// operands. The only floating-point type is float32.
struct FlexFunction {
  // A captured tensor's gradient: each score adds a step to one element of `sums`.
  struct Scatter {
    int step;
    std::vector<int> indices;
    View sums;  // contiguous float32
  };

  std::vector<Chain::Step> steps;
  int result = 0;
  std::vector<Scatter> scatters = {};
};

struct Flex {
  View block_states;  // see blocks.h
  int64_t block_queries = 0;
  int64_t block_keys = 0;

  FlexFunction mask;                          // of (batch, head, query, key)
  std::optional<FlexFunction> score = {};     // of (score, batch, head, query, key)
  std::optional<FlexFunction> gradient = {};  // of those, and of the gradient of its result

  // Contiguous float32 (batch, head, query). Like FlexAttention's logsumexp, they are in base 2,
  // and -infinity stands for a query that sees no key.
  std::optional<View> max_scores = {};
  std::optional<View> logsumexp_grad = {};
};

}  // namespace pumice::ops
