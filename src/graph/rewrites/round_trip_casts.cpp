// A 16-bit float that is widened and narrowed again is unchanged, so the second cast can take the
// original, and is then free. The gradient of each float32 adapter on a 16-bit layer has such a
// pair.
#include "graph/ir/operator.h"
#include "graph/rewrites/rewrite.h"

namespace pumice::graph {

void skip_round_trip_casts(Graph& graph) {
  const Operator* cast = operators().find("aten._to_copy.default");
  const std::vector<const Node*> makers = graph.find_makers();
  for (Node& node : graph.nodes) {
    if (!node.op->mutates.empty()) return;  // the original may then have changed
    if (node.op != cast || node.results.empty() || node.results[0] == Node::kNoValue) continue;
    const int wide = node.tensor("self");
    if (wide == Node::kNoValue || makers[wide] == nullptr || makers[wide]->op != cast) continue;
    const int original = makers[wide]->tensor("self");
    const DType dtype = graph.values[node.results[0]].dtype;
    if (original != Node::kNoValue && graph.values[original].dtype == dtype && is_float(dtype) &&
        bytes_of(dtype) == 2 && graph.values[wide].dtype == DType::kFloat32) {
      node.set("self", {Argument::Tensor{original}});
    }
  }
}

}  // namespace pumice::graph
