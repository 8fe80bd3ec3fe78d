// Constant folding: separates the work that depends only on a model's weights, so that it is done
// once.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

struct Folding {
  // From the weights to what is made of them, convolution's repacked weights included.
  Graph once;

  // Its inputs are the caller's, and then constants. A constant is the output of `once` that has
  // the same value, if there is one, and otherwise the weight itself.
  Graph each_run;
};

// The first `given` inputs are the caller's, and the rest are weights.
Folding fold(const Graph& graph, size_t given);

}  // namespace pumice::graph
