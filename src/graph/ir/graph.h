// A lowered model: calls of ATen operators, with every result's dtype and sizes stated.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "graph/ir/expression.h"
#include "ops/core/dims.h"

namespace pumice::graph {

using ops::Dims;
struct Operator;

// A tensor. It is named by its place in Graph::values.
struct Value {
  std::string name;
  DType dtype;
  std::vector<Expression> sizes;

  // Throws for sizes that are negative, or too large together.
  Dims evaluate_sizes(std::span<const int64_t> symbols) const;

  // The symbols in its sizes.
  std::vector<int> symbols() const;
};

struct Argument {
  struct Tensor {
    int value;

    bool operator==(const Tensor&) const = default;
  };
  using List = std::vector<Argument>;

  // Empty for None, and for what the engine has no use for, such as a device.
  std::variant<std::monostate, Tensor, Expression, std::string, List> content;

  bool operator==(const Argument& other) const;
};

struct Node {
  static constexpr int kNoValue = -1;

  const Operator* op;
  std::vector<std::pair<std::string, Argument>> arguments;
  std::vector<int> results;
  bool is_in_place = false;  // see Operator::changes_part

  // If set, its first result is one int64, which the host reads back to learn this number.
  std::optional<Expression> read_back = {};

  // The values among its arguments.
  std::vector<int> operands() const;

  // The symbols among its arguments.
  std::vector<int> symbols() const;

  // Replaces each value among its arguments.
  void rename_operands(const std::function<int(int)>& rename);

  // Null if there is none.
  const Argument* find(std::string_view name) const;

  // Replaces that argument, or adds it.
  void set(std::string_view name, Argument argument);

  // The value of a tensor argument, or kNoValue.
  int tensor(std::string_view name) const;
};

struct Output {
  int value;
  std::optional<Dims> order;  // of its memory; empty to leave that to the engine
};

// Each value is an input or the result of one node, and nodes follow those whose results they take.
struct Graph {
  std::vector<std::string> symbols;
  std::vector<Value> values;
  std::vector<int> inputs;
  std::vector<Node> nodes;
  std::vector<Output> outputs;

  // Returns its place in `values`.
  int add_value(Value value);

  // For each input, whether the graph changes it.
  std::vector<bool> find_mutated() const;

  // For each value, the node that makes it, or null.
  std::vector<const Node*> find_makers() const;
};

// Such as "float32[1, 3]".
std::string describe(DType dtype, const Dims& sizes);

// Throws unless the sizes are within the limits.
void check_sizes(const Dims& sizes);

}  // namespace pumice::graph
