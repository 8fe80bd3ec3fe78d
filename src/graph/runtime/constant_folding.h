// Constant folding: separates the work that depends only on a model's weights, so that it is done
// once.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

// A part of that work, small enough that its inputs and outputs fit on the device together.
struct FoldingStep {
  std::vector<int> inputs;  // weights, and outputs of earlier steps
  std::vector<Node> nodes;
  std::vector<Output> outputs;  // one that is also an input is repacked, and replaces it
  std::vector<int> last_uses;   // the inputs that nothing needs after it
};

struct Folding {
  std::vector<FoldingStep> steps;

  // Its inputs are the given ones, and then constants. A constant is the step's output that has the
  // same value, if there is one, and otherwise the weight itself.
  Graph each_run;
};

// The first `given` inputs are the caller's and the state, and the rest are weights.
Folding fold(const Graph& graph, size_t given);

}  // namespace pumice::graph
