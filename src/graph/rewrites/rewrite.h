// The rewrite stage, from graph to graph. It runs once for a program, before any sizes are known.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

// The inputs and outputs keep their places. Nodes that are no longer needed may stay.
Graph rewrite(Graph graph);

// Its steps, each in the file of that name.
void merge_common_subexpressions(Graph& graph);
void skip_round_trip_casts(Graph& graph);
void group_repeated_heads(Graph& graph);
void read_gathered_weights(Graph& graph);
void find_upsampled_images(Graph& graph);
void find_squeeze_excite(Graph& graph);
void write_in_place(Graph& graph);

// Whether the node, which may be null, calls any overload of one of these operators.
bool calls(const Node* node, std::initializer_list<std::string_view> names);

}  // namespace pumice::graph
