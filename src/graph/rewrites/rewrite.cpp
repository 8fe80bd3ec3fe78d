#include "graph/rewrites/rewrite.h"

namespace pumice::graph {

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
