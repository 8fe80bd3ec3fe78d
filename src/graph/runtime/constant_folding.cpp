#include "graph/runtime/constant_folding.h"

#include <map>
#include <set>

#include "graph/operators/convolution.h"
#include "graph/operators/table.h"

namespace pumice::graph {
namespace {

// These make many elements from few, and cost nothing or fuse.
bool would_swell(const Node& node) {
  const std::string& name = node.op->name;
  return name.starts_with("full") || name == "expand.default" || name == "unfold.default";
}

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

template <class Content>
const Content* static_argument(const Node& node, std::string_view key) {
  const Argument* argument = node.find(key);
  return argument != nullptr && is_static(*argument) ? std::get_if<Content>(&argument->content)
                                                     : nullptr;
}

// Empty unless the node is a convolution that would repack its weight.
std::optional<Dims> order_for_weight(const Graph& graph, const Node& node, int value) {
  const auto* weight = static_argument<Argument::Tensor>(node, "weight");
  const auto* groups = static_argument<Expression>(node, "groups");
  const auto* transposed = static_argument<Expression>(node, "transposed");
  if (weight == nullptr || weight->value != value || groups == nullptr || transposed == nullptr) {
    return std::nullopt;
  }
  const Dims sizes = graph.values[value].evaluate_sizes({});
  if (sizes.size() < 3 || sizes.from(2).product() == 1 || groups->evaluate_whole({}) < 1) {
    return std::nullopt;
  }
  return packed_order(sizes, graph.values[value].dtype, groups->evaluate_whole({}),
                      transposed->evaluate_whole({}) != 0);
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
    if (!would_swell(node) && is_static(graph, node) &&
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
