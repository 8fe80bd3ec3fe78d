// Keeps constant folding from expanding quantized weights, however a model spells their decoding.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

// For each node, whether it should run each time though it `is_constant`: folded, it would keep a
// packed weight in more memory than the file does. What shrinks or only repacks one may be folded.
std::vector<bool> find_expansions(const Graph& graph, std::span<const int> weights,
                                  const std::vector<bool>& is_constant);

}  // namespace pumice::graph
