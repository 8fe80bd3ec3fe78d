// Gives attention the key and value heads from before they were repeated for each query head, which
// its kernels take as grouped-query attention.
#include "graph/ir/operator.h"
#include "graph/rewrites/rewrite.h"

namespace pumice::graph {
namespace {

constexpr int kNoValue = Node::kNoValue;

class Matcher {
 public:
  explicit Matcher(const Graph& graph) : graph_(graph), makers_(graph.find_makers()) {}

  // Finds x in x[:, :, None].expand(batch, heads, repeats, ...).reshape(batch, heads * repeats,
  // ...).
  int find_unrepeated(int value) const {
    const int whole = skip({"clone", "alias"}, value);
    const int expanded = skip({"clone"}, operand_of({"view", "_unsafe_view"}, whole));
    const int spread = operand_of({"expand"}, expanded);
    const int heads = operand_of({"unsqueeze"}, skip({"slice", "alias"}, spread));
    if (heads == kNoValue) return kNoValue;

    const std::vector<Expression>& sizes = graph_.values[heads].sizes;
    const auto differs_in = [&](int other, int dim, bool is_added) {
      std::vector<Expression> others = graph_.values[other].sizes;
      if (sizes.size() != 4 || others.size() != (is_added ? 5 : 4)) return false;
      others.erase(others.begin() + dim);
      if (!is_added) others.insert(others.begin() + dim, sizes[dim]);
      return others == sizes;
    };
    const bool repeats = differs_in(whole, 1, false) && differs_in(expanded, 2, true) &&
                         differs_in(spread, 2, true) &&
                         graph_.values[spread].sizes[2] == Expression(1);
    return repeats ? heads : kNoValue;
  }

 private:
  using Names = std::initializer_list<std::string_view>;

  // The operand of the node that makes `value`, if that calls one of these operators.
  int operand_of(Names names, int value) const {
    const Node* maker = value != kNoValue ? makers_[value] : nullptr;
    return calls(maker, names) ? maker->tensor("self") : kNoValue;
  }

  // Looks through calls that change no size, and so nothing.
  int skip(Names names, int value) const {
    for (int operand = operand_of(names, value);
         operand != kNoValue && graph_.values[operand].sizes == graph_.values[value].sizes;
         operand = operand_of(names, value)) {
      value = operand;
    }
    return value;
  }

  const Graph& graph_;
  const std::vector<const Node*> makers_;
};

}  // namespace

void group_repeated_heads(Graph& graph) {
  const Matcher matcher(graph);
  for (Node& node : graph.nodes) {
    if (!node.op->mutates.empty()) return;  // the heads may then no longer be what was repeated
    if (!node.op->takes_grouped_queries) continue;
    const int key = matcher.find_unrepeated(node.tensor("key"));
    const int value = matcher.find_unrepeated(node.tensor("value"));
    if (key == kNoValue || value == kNoValue ||
        graph.values[key].sizes[1] != graph.values[value].sizes[1]) {
      continue;
    }
    node.set("key", {Argument::Tensor{key}});
    node.set("value", {Argument::Tensor{value}});
    node.set("enable_gqa", {Expression(1)});
  }
}

}  // namespace pumice::graph
