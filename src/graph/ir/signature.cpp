#include "graph/ir/signature.h"

#include <set>

#include "graph/ir/wrong_inputs.h"

namespace pumice::graph {

GraphSignature::GraphSignature(const Graph& graph, size_t given,
                               const std::vector<std::string>& state_names,
                               const std::vector<std::string>& output_names,
                               std::vector<Range> ranges, std::vector<Expression> conditions)
    : symbols_(graph.symbols), ranges_(std::move(ranges)), conditions_(std::move(conditions)) {
  if (output_names.size() != graph.outputs.size()) fail("it names the wrong number of outputs");
  for (const int value : std::span(graph.inputs).first(given))
    inputs_.push_back(graph.values[value]);
  for (size_t i = 0; i < state_names.size(); ++i) {
    state_.emplace_back(graph.values[graph.inputs[given + i]]).name = state_names[i];
  }
  for (size_t i = 0; i < output_names.size(); ++i) {
    outputs_.emplace_back(graph.values[graph.outputs[i].value]).name = output_names[i];
  }
  sources_.resize(symbols_.size());
  const auto solve = [&](const std::vector<int>& symbols) {
    for (const int symbol : symbols) {
      if (!sources_[symbol]) sources_[symbol] = find_source(symbol);
    }
  };
  for (const Value& input : inputs_) solve(input.symbols());
  for (const Expression& condition : conditions_) solve(condition.symbols());
}

GraphSignature::SymbolSource GraphSignature::find_source(int symbol) const {
  for (size_t input = 0; input < inputs_.size(); ++input) {
    for (size_t dim = 0; dim < inputs_[input].sizes.size(); ++dim) {
      const Expression& size = inputs_[input].sizes[dim];
      if (size.symbols() != std::vector{symbol}) continue;
      const auto at = [&](int64_t value) {
        const int64_t found = size.evaluate_whole(std::vector(symbols_.size(), value));
        return std::clamp<int64_t>(found, INT32_MIN, INT32_MAX);
      };
      if (at(1) > at(0)) return {input, dim, at(0), at(1) - at(0)};
    }
  }
  fail("one of its sizes, ", symbols_[symbol], ", does not follow from its inputs");
}

std::string GraphSignature::describe(const Value& value) const {
  std::string sizes;
  std::set<int> symbols;
  for (const Expression& size : value.sizes) {
    sizes += concat(sizes.empty() ? "" : ", ", size.text(symbols_));
    for (const int symbol : size.symbols()) symbols.insert(symbol);
  }
  std::string text = concat(name_of(value.dtype), '[', sizes, ']');
  for (const int symbol : symbols) {
    if (!sources_[symbol]) {
      text += concat(", ", symbols_[symbol], " depends on data");
      continue;
    }
    const Range& range = ranges_[symbol];
    text += concat(", ", symbols_[symbol], " from ", range.min);
    if (range.max) text += concat(" to ", *range.max);
  }
  return text;
}

void GraphSignature::refuse(size_t input, const ops::View& given, const std::string& detail) const {
  fail<WrongInputs>("input ", input + 1, " (", inputs_[input].name, ") is ",
                    graph::describe(given.dtype, given.sizes), ", but must be ",
                    describe(inputs_[input]), detail);
}

std::vector<int64_t> GraphSignature::bind(std::span<const ops::View> inputs) const {
  if (inputs.size() != inputs_.size()) {
    fail<WrongInputs>("it takes ", inputs_.size(), inputs_.size() == 1 ? " input" : " inputs",
                      ", but was given ", inputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].dtype != inputs_[i].dtype || inputs[i].rank() != std::ssize(inputs_[i].sizes)) {
      refuse(i, inputs[i]);
    }
  }
  std::vector<int64_t> symbols(sources_.size());
  for (size_t symbol = 0; symbol < symbols.size(); ++symbol) {
    if (!sources_[symbol]) continue;
    const SymbolSource& source = *sources_[symbol];
    const Range& range = ranges_[symbol];
    const int64_t value = (inputs[source.input].sizes[source.dim] - source.first) / source.step;
    if (value < range.min || value > range.max.value_or(value))
      refuse(source.input, inputs[source.input]);
    symbols[symbol] = value;
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Dims wanted = inputs_[i].evaluate_sizes(symbols);
    if (inputs[i].sizes == wanted) continue;
    const std::string here = graph::describe(inputs_[i].dtype, wanted);
    refuse(i, inputs[i], here == describe(inputs_[i]) ? "" : concat("; here that means ", here));
  }
  for (const Expression& condition : conditions_) {
    if (condition.evaluate_whole(symbols) != 0) continue;
    std::string values;
    for (const int symbol : condition.symbols())
      values += concat(", ", symbols_[symbol], " is ", symbols[symbol]);
    fail<WrongInputs>("it was exported only for sizes where ", condition.text(symbols_), values);
  }
  return symbols;
}

}  // namespace pumice::graph
