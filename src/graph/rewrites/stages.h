// Cuts a graph where its sizes depend on data. Each stage is planned once the host has read back
// the numbers that the earlier ones found. A graph without such sizes is one stage.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

struct Stage {
  // A symbol that is a size of a node's result. See Operator::find_sizes.
  struct Sizing {
    Graph call;  // of that node alone
    int dim;
    int symbol;
  };

  // An output that holds `number`. That fixes `symbol`, or else was known already.
  struct ReadBack {
    size_t output;
    Expression number;
    std::optional<int> symbol;
    std::string name;  // of the value, for people
  };

  Graph graph;               // it has the symbols of the whole
  std::vector<int> symbols;  // those that it uses

  // Places among a run's tensors: the whole graph's inputs, and then what passes between stages.
  // The first stage takes just the former. An output that is not handed on has no place: one that
  // is read back, which follow the rest, or one of the whole graph, which the last stage makes.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<size_t> last_uses;  // which no later stage takes

  std::vector<Sizing> sizings;       // before it is planned, in this order
  std::vector<ReadBack> read_backs;  // after it has run
};

// The inputs after the first `variables` are constants. Only the last stage changes an input.
std::vector<Stage> cut_into_stages(Graph graph, size_t variables);

// Throws unless each symbol is in the sizes of an input, or is found before it is used.
void check_symbols(const Graph& graph);

}  // namespace pumice::graph
