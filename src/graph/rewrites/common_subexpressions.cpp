// Common subexpression elimination. Each layer of a decoder works out the same mask and positions.
#include <map>
#include <numeric>
#include <utility>

#include "graph/ir/operator.h"
#include "graph/rewrites/rewrite.h"

namespace pumice::graph {
namespace {

// Calls of one operator on the same operands are compared with only this many before them.
constexpr size_t kMaxCompared = 64;

// A dtype is not among the arguments, so the results are compared too.
bool are_alike(const Graph& graph, const Node& first, const Node& second) {
  return first.arguments == second.arguments && first.read_back == second.read_back &&
         std::ranges::equal(first.results, second.results, [&](int a, int b) {
           if (a == Node::kNoValue || b == Node::kNoValue) return a == b;
           return graph.values[a].dtype == graph.values[b].dtype &&
                  graph.values[a].sizes == graph.values[b].sizes;
         });
}

}  // namespace

void merge_common_subexpressions(Graph& graph) {
  std::vector<int> names(graph.values.size());
  std::iota(names.begin(), names.end(), 0);
  std::map<std::pair<const Operator*, std::vector<int>>, std::vector<size_t>> seen;
  for (Node& node : std::exchange(graph.nodes, {})) {
    node.rename_operands([&](int value) { return names[value]; });
    if (!node.op->mutates.empty()) {
      seen.clear();
    } else if (!node.op->is_random) {
      std::vector<size_t>& rivals = seen[{node.op, node.operands()}];
      const auto twin = std::ranges::find_if(
          rivals, [&](size_t rival) { return are_alike(graph, graph.nodes[rival], node); });
      if (twin != rivals.end()) {
        for (size_t i = 0; i < node.results.size(); ++i) {
          if (node.results[i] != Node::kNoValue)
            names[node.results[i]] = graph.nodes[*twin].results[i];
        }
        continue;
      }
      if (rivals.size() < kMaxCompared) rivals.push_back(graph.nodes.size());
    }
    graph.nodes.push_back(std::move(node));
  }
  for (Output& output : graph.outputs) output.value = names[output.value];
}

}  // namespace pumice::graph
