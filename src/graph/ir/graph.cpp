#include "graph/ir/graph.h"

#include "graph/ir/arguments.h"
#include "graph/ir/limits.h"
#include "graph/ir/operator.h"

namespace pumice::graph {
namespace {

// Calls `visit` on the argument's content, or on that of each item, where that is a `Content`.
template <class Content, class MaybeConstArgument, class Visit>
void for_each(MaybeConstArgument& argument, const Visit& visit) {
  if (auto* content = std::get_if<Content>(&argument.content)) {
    visit(*content);
  } else if (auto* list = std::get_if<Argument::List>(&argument.content)) {
    for (auto& item : *list) for_each<Content>(item, visit);
  }
}

void append_symbols(const Expression& expression, std::vector<int>& symbols) {
  for (const int symbol : expression.symbols()) symbols.push_back(symbol);
}

}  // namespace

Dims Value::evaluate_sizes(std::span<const int64_t> symbols) const {
  Dims dims;
  for (const Expression& size : sizes) dims.push_back(size.evaluate_whole(symbols));
  check_sizes(dims);
  return dims;
}

std::vector<int> Value::symbols() const {
  std::vector<int> found;
  for (const Expression& size : sizes) append_symbols(size, found);
  return found;
}

bool Argument::operator==(const Argument& other) const { return content == other.content; }

std::vector<int> Node::operands() const {
  std::vector<int> values;
  for (const auto& [name, argument] : arguments) {
    for_each<Argument::Tensor>(argument, [&](const auto& one) { values.push_back(one.value); });
  }
  return values;
}

std::vector<int> Node::symbols() const {
  std::vector<int> found;
  for (const auto& [name, argument] : arguments) {
    for_each<Expression>(argument, [&](const auto& number) { append_symbols(number, found); });
  }
  return found;
}

void Node::rename_operands(const std::function<int(int)>& rename) {
  for (auto& [name, argument] : arguments) {
    for_each<Argument::Tensor>(argument, [&](auto& one) { one.value = rename(one.value); });
  }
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

int Graph::add_value(Value value) {
  values.push_back(std::move(value));
  return static_cast<int>(values.size()) - 1;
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
