#include "graph/ir/graph.h"

#include "graph/ir/arguments.h"
#include "graph/ir/limits.h"
#include "graph/ir/operator.h"

namespace pumice::graph {
namespace {

void collect_values(const Argument& argument, std::vector<int>& values) {
  if (const auto* tensor = std::get_if<Argument::Tensor>(&argument.content)) {
    values.push_back(tensor->value);
  } else if (const auto* list = std::get_if<Argument::List>(&argument.content)) {
    for (const Argument& item : *list) collect_values(item, values);
  }
}

}  // namespace

Dims Value::evaluate_sizes(std::span<const int64_t> symbols) const {
  Dims dims;
  for (const Expression& size : sizes) dims.push_back(size.evaluate_whole(symbols));
  check_sizes(dims);
  return dims;
}

bool Argument::operator==(const Argument& other) const { return content == other.content; }

std::vector<int> Node::operands() const {
  std::vector<int> values;
  for (const auto& [name, argument] : arguments) collect_values(argument, values);
  return values;
}

const Argument* Node::find(std::string_view name) const {
  for (const auto& [its_name, argument] : arguments) {
    if (its_name == name) return &argument;
  }
  return nullptr;
}

void Node::set(std::string_view name, Argument argument) {
  for (auto& [its_name, old] : arguments) {
    if (its_name != name) continue;
    old = std::move(argument);
    return;
  }
  arguments.emplace_back(name, std::move(argument));
}

int Node::tensor(std::string_view name) const {
  const Argument* found = find(name);
  const auto* given = found != nullptr ? std::get_if<Argument::Tensor>(&found->content) : nullptr;
  return given != nullptr ? given->value : kNoValue;
}

std::vector<const Node*> Graph::find_makers() const {
  std::vector<const Node*> makers(values.size());
  for (const Node& node : nodes) {
    for (const int result : node.results) {
      if (result != Node::kNoValue) makers[result] = &node;
    }
  }
  return makers;
}

std::vector<bool> Graph::find_mutated() const {
  std::vector<bool> is_mutated(inputs.size());
  for (const Node& node : nodes) {
    if (node.op->mutates.empty()) continue;
    const auto input =
        std::ranges::find(inputs, Arguments(*this, node, {}).value_of(node.op->mutates));
    if (input != inputs.end()) is_mutated[input - inputs.begin()] = true;
  }
  return is_mutated;
}

std::string describe(DType dtype, const Dims& sizes) {
  std::string text;
  for (const int64_t size : sizes) text += concat(text.empty() ? "" : ", ", size);
  return concat(name_of(dtype), '[', text, ']');
}

void check_sizes(const Dims& sizes) {
  if (sizes.size() > kMaxRank) {
    fail<Unsupported>("a tensor has more than ", kMaxRank, " dimensions");
  }
  // An empty dimension does not excuse the others, whose products are still strides.
  int64_t room = kMaxElements;
  for (const int64_t size : sizes) {
    if (size < 0) fail("a tensor has a size of ", size);
    room /= std::max<int64_t>(size, 1);
  }
  if (room == 0) fail("a tensor has more than ", kMaxElements, " elements");
}

}  // namespace pumice::graph
