// A file lists the new values of its state among its outputs. The engine wants them written back by
// copy_, as AOTAutograd does for torch.compile.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

// Both are places in Graph::values.
struct StateWrite {
  int state;  // an input
  int new_value;
};

// Ends the graph, which already has its outputs, with a copy_ for each state that it reads.
void append_state_writes(Graph& graph, std::vector<StateWrite> writes);

}  // namespace pumice::graph
