#include "graph/serialization/state_writes.h"

#include "graph/ir/operator.h"

namespace pumice::graph {
namespace {

// Appends a call whose result has the dtype and sizes of `self`, and returns that result.
int append_call(Graph& graph, std::string_view name, int self, std::optional<int> source = {}) {
  const auto result = static_cast<int>(graph.values.size());
  graph.values.push_back(Value(graph.values[self]));
  Node node{.op = operators().find(name), .results = {result}};
  node.arguments.emplace_back("self", Argument{Argument::Tensor{self}});
  if (source) node.arguments.emplace_back("src", Argument{Argument::Tensor{*source}});
  graph.nodes.push_back(std::move(node));
  return result;
}

// For each value, whether it is the old state or a view of it.
std::vector<bool> find_aliases(const Graph& graph, std::span<const StateWrite> writes) {
  std::vector<bool> is_alias(graph.values.size());
  for (const StateWrite& write : writes) is_alias[write.state] = true;
  for (const Node& node : graph.nodes) {
    const std::vector<int> operands = node.operands();
    if (!node.op->is_view || operands.empty() || !is_alias[operands[0]]) continue;
    for (const int result : node.results) {
      if (result != Node::kNoValue) is_alias[result] = true;
    }
  }
  return is_alias;
}

std::vector<bool> find_read(const Graph& graph, std::span<const StateWrite> writes) {
  std::vector<bool> is_read(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const int value : node.operands()) is_read[value] = true;
  }
  for (const Output& output : graph.outputs) is_read[output.value] = true;
  for (const StateWrite& write : writes) is_read[write.new_value] = true;
  return is_read;
}

}  // namespace

void append_state_writes(Graph& graph, std::vector<StateWrite> writes) {
  // No run could see these. Transformers' wrappers overwrite each layer's length before reading it.
  const std::vector<bool> is_read = find_read(graph, writes);
  std::erase_if(writes, [&](const StateWrite& write) { return !is_read[write.state]; });

  // What is read after the first write must not see it, as when two buffers trade places.
  const std::vector<bool> is_alias = find_aliases(graph, writes);
  const auto clone_if_alias = [&](int& value) {
    if (is_alias[value]) value = append_call(graph, "aten.clone.default", value);
  };
  for (Output& output : graph.outputs) clone_if_alias(output.value);
  for (StateWrite& write : writes) clone_if_alias(write.new_value);
  for (const StateWrite& write : writes) {
    append_call(graph, "aten.copy_.default", write.state, write.new_value);
  }
}

}  // namespace pumice::graph
