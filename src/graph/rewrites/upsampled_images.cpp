// Tells a convolution which image its input was upsampled from, by nearest neighbours. If its sizes
// then let it read that image instead, the upsampling is dead work.
#include "graph/ir/operator.h"
#include "graph/rewrites/rewrite.h"

namespace pumice::graph {
namespace {

using Makers = std::vector<const Node*>;

// A factor other than 2 may give twice the size too, but picks other pixels.
bool is_absent_or_two(const Argument* factor) {
  if (factor == nullptr || std::holds_alternative<std::monostate>(factor->content)) return true;
  if (const auto* list = std::get_if<Argument::List>(&factor->content)) {
    return std::ranges::all_of(*list, [](const Argument& each) { return is_absent_or_two(&each); });
  }
  const auto* number = std::get_if<Expression>(&factor->content);
  return number != nullptr && number->symbols().empty() && number->evaluate({}).real() == 2;
}

// Looks through copies, and through one cast, which the convolution can make of the original.
int find_original(const Graph& graph, const Makers& makers, int input) {
  int value = input;
  while (value != Node::kNoValue && graph.values[value].dtype == graph.values[input].dtype &&
         calls(makers[value], {"clone", "alias", "_to_copy"})) {
    value = makers[value]->tensor("self");
  }
  const Node* maker = value != Node::kNoValue ? makers[value] : nullptr;
  if (!calls(maker, {"upsample_nearest2d", "_upsample_nearest_exact2d"})) return Node::kNoValue;
  for (const char* key : {"scale_factors", "scales_h", "scales_w"}) {
    if (!is_absent_or_two(maker->find(key))) return Node::kNoValue;
  }
  return maker->tensor(maker->find("input") != nullptr ? "input" : "self");
}

}  // namespace

void find_upsampled_images(Graph& graph) {
  const Makers makers = graph.find_makers();
  for (Node& node : graph.nodes) {
    if (!node.op->mutates.empty()) return;  // an image may then no longer be what was upsampled
    if (!calls(&node, {"convolution"})) continue;
    const int original = find_original(graph, makers, node.tensor("input"));
    if (original != Node::kNoValue) node.set("upsampled_from", {Argument::Tensor{original}});
  }
}

}  // namespace pumice::graph
