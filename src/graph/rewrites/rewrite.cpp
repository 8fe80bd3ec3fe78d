#include "graph/rewrites/rewrite.h"

#include <algorithm>

#include "graph/ir/operator.h"

namespace pumice::graph {

bool calls(const Node* node, std::initializer_list<std::string_view> names) {
  if (node == nullptr) return false;
  const std::string_view name = node->op->short_name();
  return std::ranges::count(names, name.substr(0, name.find('.'))) > 0;
}

Graph rewrite(Graph graph) {
  merge_common_subexpressions(graph);
  skip_round_trip_casts(graph);
  group_repeated_heads(graph);
  read_gathered_weights(graph);
  find_upsampled_images(graph);
  find_squeeze_excite(graph);
  // This comes last, as the others take each value to keep its contents.
  write_in_place(graph);
  return graph;
}

}  // namespace pumice::graph
