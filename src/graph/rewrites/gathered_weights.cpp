// Makes bmm(table[index], x) and bmm(x, table[index]) read their matrices in the table. A mixture
// of experts would otherwise copy the weights of each expert that it chooses.
#include <ranges>

#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "graph/rewrites/rewrite.h"
#include "ops/gemm/grouped/grouped.h"

namespace pumice::graph {
namespace {

constexpr int kNoValue = Node::kNoValue;

// The grouped kernels give a workgroup to each row, which a smaller matrix would leave nearly idle.
constexpr double kMinMatrixElements = 512;

bool has_small_matrices(const Value& table) {
  const Expression& rows = table.sizes[1];
  const Expression& columns = table.sizes[2];
  return rows.symbols().empty() && columns.symbols().empty() &&
         rows.evaluate({}).real() * columns.evaluate({}).real() < kMinMatrixElements;
}

void gathered_bmm(Call& call) {
  const View other = call.tensor("other");
  const View index = call.tensor("index");
  View table = call.tensor("table");
  expect(other.rank() == 3 && call.sizes().size() == 3, "its sizes do not match");
  if (call.flag("is_transposed")) table = table.transposed(1, 2);
  if (!call.flag("is_left")) {
    return ops::gathered_matmul(call.device(), other, table, index, call.result());
  }
  ops::gathered_matmul(call.device(), other.transposed(1, 2), table.transposed(1, 2), index,
                       call.result_in({0, 2, 1}).transposed(1, 2));
}

const Operator& gathered_bmm_operator() {
  static const Operator& made = *new Operator{.plan = gathered_bmm, .name = "pumice.gathered_bmm"};
  return made;
}

struct Gathered {
  int table;
  int index;
  bool is_transposed;
};

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph), makers_(graph.find_makers()) {}

  // Looks through transposes, and the views with which matmul broadcasts.
  std::optional<Gathered> find_gather(int value) const {
    bool is_transposed = false;
    while (value != kNoValue && makers_[value] != nullptr) {
      const Node& node = *makers_[value];
      if (node.op->name == "aten.index.Tensor") return as_gather(node, is_transposed);
      if (swaps_last_two(node)) {
        is_transposed = !is_transposed;
      } else if (!changes_nothing(node, value)) {
        break;
      }
      value = node.tensor("self");
    }
    return std::nullopt;
  }

 private:
  static bool swaps_last_two(const Node& node) {
    const Argument order{Argument::List{{Expression(0)}, {Expression(2)}, {Expression(1)}}};
    const Argument* dims = node.find("dims");
    return node.op->is_permutation && dims != nullptr && *dims == order;
  }

  bool changes_nothing(const Node& node, int result) const {
    constexpr auto kNames =
        std::to_array<std::string_view>({"alias.default", "clone.default", "expand.default",
                                         "view.default", "_unsafe_view.default"});
    const int self = node.tensor("self");
    return std::ranges::count(kNames, node.op->short_name()) > 0 && self != kNoValue &&
           graph_.values[self].sizes == graph_.values[result].sizes;
  }

  std::optional<Gathered> as_gather(const Node& node, bool is_transposed) const {
    const int table = node.tensor("self");
    const Argument* indices = node.find("indices");
    const auto* list =
        indices != nullptr ? std::get_if<Argument::List>(&indices->content) : nullptr;
    if (table == kNoValue || list == nullptr || list->size() != 1) return std::nullopt;
    const auto* index = std::get_if<Argument::Tensor>(&list->front().content);
    if (index == nullptr) return std::nullopt;
    const Value& matrices = graph_.values[table];
    const Value& numbers = graph_.values[index->value];
    const bool fits = matrices.sizes.size() == 3 && !has_small_matrices(matrices) &&
                      computed_as(matrices.dtype) == DType::kFloat32 && numbers.sizes.size() == 1 &&
                      (numbers.dtype == DType::kInt64 || numbers.dtype == DType::kInt32);
    return fits ? std::optional(Gathered{table, index->value, is_transposed}) : std::nullopt;
  }

  const Graph& graph_;
  const std::vector<const Node*> makers_;
};

// Planning refuses a tensor that is too large, even one that nothing reads.
void drop_unused_gathers(Graph& graph) {
  std::vector<bool> is_used(graph.values.size());
  for (const Output& output : graph.outputs) is_used[output.value] = true;
  const Matcher matcher(graph);
  std::vector<Node> kept;
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (node.results.size() == 1 && matcher.find_gather(node.results[0]) &&
        !is_used[node.results[0]]) {
      continue;
    }
    for (const int operand : node.operands()) is_used[operand] = true;
    kept.push_back(node);
  }
  graph.nodes.assign(kept.rbegin(), kept.rend());
}

}  // namespace

void read_gathered_weights(Graph& graph) {
  const Matcher matcher(graph);
  bool has_rewritten = false;
  for (Node& node : graph.nodes) {
    if (!node.op->mutates.empty()) break;  // a table may then no longer be what was gathered from
    if (node.op->name != "aten.bmm.default") continue;
    const std::optional<Gathered> right = matcher.find_gather(node.tensor("mat2"));
    const std::optional<Gathered> found = right ? right : matcher.find_gather(node.tensor("self"));
    const int other = node.tensor(right ? "self" : "mat2");
    if (!found || other == kNoValue) continue;
    node.op = &gathered_bmm_operator();
    node.arguments = {{"other", {Argument::Tensor{other}}},
                      {"table", {Argument::Tensor{found->table}}},
                      {"index", {Argument::Tensor{found->index}}},
                      {"is_left", {Expression(right ? 0 : 1)}},
                      {"is_transposed", {Expression(found->is_transposed ? 1 : 0)}}};
    has_rewritten = true;
  }
  if (has_rewritten) drop_unused_gathers(graph);
}

}  // namespace pumice::graph
