// The users' own kernels that a graph carries.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

// Throws if there is any. It reads none of their source.
void refuse_user_shaders(const Graph& graph);

// Throws if one does not compile. It needs no device.
void check_user_shaders(const Graph& graph);

}  // namespace pumice::graph
