// What an exported model takes and gives, and how the sizes of its inputs fix its symbols.
#pragma once

#include "graph/ir/graph.h"
#include "ops/core/view.h"

namespace pumice::graph {

class GraphSignature {
 public:
  struct Range {
    int64_t min = 0;
    std::optional<int64_t> max;
  };

  GraphSignature() = default;

  // The first `given` inputs are the caller's, and one follows for each of `state_names`. `ranges`
  // are those of the graph's symbols, and `conditions` must hold of them.
  GraphSignature(const Graph& graph, size_t given, const std::vector<std::string>& state_names,
                 const std::vector<std::string>& output_names, std::vector<Range> ranges,
                 std::vector<Expression> conditions);

  const std::vector<Value>& inputs() const { return inputs_; }
  const std::vector<Value>& outputs() const { return outputs_; }
  const std::vector<Value>& state() const { return state_; }

  // How many of the graph's inputs vary from run to run. The rest are constants.
  size_t count_variables() const { return inputs_.size() + state_.size(); }

  // Such as "float32[s0, 3], s0 from 1 to 64".
  std::string describe(const Value& value) const;

  // The value of each symbol, or 0 for one that depends on data. Throws, saying what was wanted,
  // unless the inputs fit.
  std::vector<int64_t> bind(std::span<const ops::View> inputs) const;

 private:
  // An input's size that equals first + step * symbol, from which that symbol is solved.
  struct SymbolSource {
    size_t input;
    size_t dim;
    int64_t first;
    int64_t step;
  };

  SymbolSource find_source(int symbol) const;
  [[noreturn]] void refuse(size_t input, const ops::View& given,
                           const std::string& detail = {}) const;

  std::vector<std::string> symbols_;
  std::vector<Range> ranges_;
  std::vector<Expression> conditions_;
  std::vector<std::optional<SymbolSource>> sources_;  // empty where a symbol depends on data
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  std::vector<Value> state_;
};

}  // namespace pumice::graph
