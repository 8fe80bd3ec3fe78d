// Reads a node's arguments by their names in the operator's schema. A graph may come from a damaged
// file, so each of these throws for an argument that is missing or of another kind.
#pragma once

#include "graph/ir/graph.h"

namespace pumice::graph {

class Arguments {
 public:
  using Key = std::string_view;

  // `symbols` may be empty, if nothing that varies is then asked for.
  Arguments(const Graph& graph, const Node& node, std::span<const int64_t> symbols)
      : graph_(graph), node_(node), symbols_(symbols) {}

  bool has(Key key) const;  // and it is not None
  bool is_tensor(Key key) const;
  bool varies(Key key) const;  // whether a number, or any of a list, depends on dynamic sizes

  // Tensors, as the graph declares them.

  int value_of(Key key) const { return value_of(argument(key), key); }  // into Graph::values
  std::vector<std::optional<int>> values_of(Key key) const;  // of a list that may hold None
  DType dtype_of(int value) const { return graph_.values[value].dtype; }
  DType dtype_of(Key key) const { return dtype_of(value_of(key)); }
  Dims sizes_of(Key key) const { return graph_.values[value_of(key)].evaluate_sizes(symbols_); }

  // Numbers and strings.

  Scalar scalar(Key key) const;
  std::vector<Scalar> scalars(Key key) const;  // a single number makes a list of one
  int64_t integer(Key key) const;
  Dims integers(Key key) const;
  double real(Key key) const { return scalar(key).real(); }
  bool flag(Key key) const { return integer(key) != 0; }
  const std::string& text(Key key) const;

  // One for each of `count` axes, each at least `least`. A single one stands for all.
  Dims per_axis(Key key, int count, int64_t least) const;

  // A dimension, which may be counted from the end.
  int dim(Key key, int rank) const { return wrapped(integer(key), rank); }
  static int wrapped(int64_t dim, int rank);

 protected:
  const Graph& graph_;
  const Node& node_;
  std::span<const int64_t> symbols_;

 private:
  const Argument& argument(Key key) const;
  std::span<const Argument> items(Key key) const;
  static int value_of(const Argument& argument, Key key);
};

}  // namespace pumice::graph
