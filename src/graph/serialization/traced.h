// The graphs that torch.compile hands over.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

// Reads what python/pumice/_graph/schema.py writes.
Graph read_traced_graph(std::string_view json);

}  // namespace pumice::graph
