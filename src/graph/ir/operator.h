// The descriptor of each operator that the graph engine runs. The engine and the Python lowering
// learn all that they know of an operator here. The descriptors are in src/graph/operators.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "ops/core/dims.h"

namespace pumice::graph {

class Arguments;
class Call;
struct Graph;
struct Node;

// The newest version of the set of operators that exported models may use. A new version only adds.
constexpr int kOperatorSet = 2;

// The `since` of an operator that only torch.compile uses, and that cannot be exported.
constexpr int kNotExported = 0;

// Why the engine cannot take a call that PyTorch accepts.
struct Objection {
  std::string reason;       // follows "with" in an error message, such as "dropout"
  bool decomposes = false;  // export rewrites such a call as other operators
};

// The memory order in which an operator reads a weight fastest. A constant is repacked once.
struct WeightLayout {
  std::string argument;
  std::function<std::optional<ops::Dims>(const Arguments&)> order;  // gives none if any will do
};

struct Operator {
  // Reads a node's arguments, allocates its results, and calls the operator's function in `ops`.
  std::function<void(Call&)> plan;

  // The first operator set that has it.
  int since = kNotExported;

  // torch.compile and ExecuTorch leave it to their own kernels.
  bool is_only_exported = false;

  // Its tensors and numbers may be complex, from operator set 2.
  bool takes_complex = false;

  // Without this it supports every call. Python asks while it traces, and the planner asks again.
  std::function<std::optional<Objection>(const Arguments&)> find_objection;

  // Throws if a packed weight is not what the node says of it. A file's reader asks, so that a
  // damaged one is refused before anything is loaded.
  std::function<void(const Graph&, const Node&)> check_weight;

  // For one whose result has a size that depends on data. It appends the nodes that stand for a
  // call: one that finds that size (see Node::read_back), and one that makes the result.
  std::function<void(Graph&, const Node&)> split;

  // For one whose result PyTorch may give a new symbol for a size, though its arguments decide it.
  std::function<ops::Dims(const Arguments&)> find_sizes;

  // The argument that it writes in place, if any. That must be an input of the graph.
  std::string mutates;

  // Its result is `self` with a part changed. Where the old value is dead, a rewrite sets
  // Node::is_in_place, and Call::result_to_change() then makes no copy.
  bool changes_part = false;

  // The view operator, if any, that selects that part when it is given the same arguments.
  std::string changed_part;

  // Its result aliases its first argument.
  bool is_view = false;

  // Its result is far larger than its arguments, and costs no memory. Constant folding leaves it.
  bool is_broadcast = false;

  // Its result is its argument, with the dimensions in another order. Constant folding leaves it,
  // rather than copy a weight.
  bool is_permutation = false;

  // It draws random numbers, so two equal calls have different results.
  bool is_random = false;

  // Its eager kernel advances the generator even for a result without elements.
  bool draws_when_empty = false;

  // torch.compile or ExecuTorch would decompose it, though its own kernel is faster.
  bool keep_whole = false;

  // Its `key` and `value` may have fewer heads than its `query`, and no result has their sizes.
  bool takes_grouped_queries = false;

  std::optional<WeightLayout> weight_layout;

  // As PyTorch prints it, such as "aten.add.Tensor". The registry sets this.
  std::string name;

  // Without the namespace.
  const char* short_name() const { return name.c_str() + name.find('.') + 1; }
};

class Registry {
 public:
  // `names` are separated by spaces, and spelt as in a schema: "cat", "add.Tensor", "pumice::name".
  // The namespace is aten and the overload the default one, unless they are given.
  void add(std::string_view names, Operator descriptor);

  // By Operator::name. Null if there is none.
  const Operator* find(std::string_view name) const;

  const std::map<std::string, Operator, std::less<>>& all() const { return all_; }

 private:
  std::map<std::string, Operator, std::less<>> all_;
};

// Define one at namespace scope to add operators. `add` runs at the first call of operators().
struct Registration {
  explicit Registration(void (*add)(Registry&));
};

const Registry& operators();

}  // namespace pumice::graph
