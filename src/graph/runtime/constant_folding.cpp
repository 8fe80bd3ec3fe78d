#include "graph/runtime/constant_folding.h"

#include <map>
#include <set>

#include "graph/ir/arguments.h"
#include "graph/ir/operator.h"

namespace pumice::graph {
namespace {

bool is_static(const Argument& argument) {
  if (const auto* number = std::get_if<Expression>(&argument.content))
    return number->symbols().empty();
  const auto* list = std::get_if<Argument::List>(&argument.content);
  return list == nullptr || std::ranges::all_of(*list, [](auto& item) { return is_static(item); });
}

bool is_static(const Graph& graph, const Node& node) {
  for (const int result : node.results) {
    if (result == Node::kNoValue) continue;
    for (const Expression& size : graph.values[result].sizes) {
      if (!size.symbols().empty()) return false;
    }
  }
  return std::ranges::all_of(node.arguments, [](auto& named) { return is_static(named.second); });
}

// Empty unless `value` is the node's weight, and its operator wants that repacked.
std::optional<Dims> order_for_weight(const Graph& graph, const Node& node, int value) {
  const std::optional<WeightLayout>& layout = node.op->weight_layout;
  const Arguments arguments(graph, node, {});
  if (!layout || arguments.value_of(layout->argument) != value) return std::nullopt;
  return layout->order(arguments);
}

}  // namespace

Folding fold(const Graph& graph, size_t given) {
  const std::span weights = std::span(graph.inputs).subspan(given);
  Folding folding{
      .once = {.values = graph.values, .inputs = {weights.begin(), weights.end()}},
      .each_run = {.symbols = graph.symbols, .values = graph.values, .outputs = graph.outputs}};
  std::set<int> constants(weights.begin(), weights.end());
  const auto is_constant = [&](int value) { return constants.contains(value); };
  std::map<int, std::optional<Dims>> needed;
  for (const Node& node : graph.nodes) {
    const std::vector<int> operands = node.operands();
    if (!node.op->is_broadcast && is_static(graph, node) &&
        std::ranges::all_of(operands, is_constant)) {
      folding.once.nodes.push_back(node);
      constants.insert(node.results.begin(), node.results.end());
      continue;
    }
    folding.each_run.nodes.push_back(node);
    for (const int value : operands) {
      if (is_constant(value) && !needed[value])
        needed[value] = order_for_weight(graph, node, value);
    }
  }
  for (const Output& output : graph.outputs) {
    if (is_constant(output.value)) needed.try_emplace(output.value);
  }

  folding.each_run.inputs.assign(graph.inputs.begin(), graph.inputs.begin() + given);
  const std::set<int> stored(weights.begin(), weights.end());
  for (const auto& [value, order] : needed) {
    folding.each_run.inputs.push_back(value);
    if (order || !stored.contains(value)) folding.once.outputs.push_back({value, order});
  }
  return folding;
}

}  // namespace pumice::graph
