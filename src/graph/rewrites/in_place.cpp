// Turns `x.copy_(scatter(x, ...))` back into a scatter in place, where nothing reads the old `x`
// afterwards. The copy stays, and costs nothing once its source is `x` itself.
#include <functional>
#include <map>
#include <set>

#include "graph/ir/limits.h"
#include "graph/ir/operator.h"
#include "graph/rewrites/rewrite.h"

namespace pumice::graph {
namespace {

constexpr int kNoValue = Node::kNoValue;

// The scatters that lead from an input to its new value.
struct Update {
  std::set<const Node*> scatters;

  // Those that only put back a part which the others have changed, as for `x[0][positions] = y`.
  std::set<const Node*> write_backs;
};

class Analysis {
 public:
  explicit Analysis(const Graph& graph) : graph_(graph), makers_(graph.find_makers()) {}

  // Empty unless the source of this copy_ can be made in its destination.
  std::set<const Node*> find_scatters(const Node& copy) {
    const int input = copy.tensor("self");
    Update update;
    const auto is_input = [&](int value) { return value == input; };
    if (!trace(copy.tensor("src"), is_input, update, 0) || update.scatters.empty()) return {};
    update.write_backs.insert(&copy);
    return are_old_values_dead(input, update) ? update.scatters : std::set<const Node*>();
  }

 private:
  // Whether `view` picks from the `self` of `scatter` the part that this replaces.
  static bool is_part_of(const Node* view, const Node& scatter) {
    return view != nullptr && view->op->name == scatter.op->changed_part &&
           std::ranges::all_of(view->arguments, [&](const auto& named) {
             const Argument* own = scatter.find(named.first);
             return own != nullptr && *own == named.second;
           });
  }

  // Follows `value` back through views and scatters. Returns whether that leads to the start.
  bool trace(int value, const std::function<bool(int)>& is_start, Update& update, int depth) {
    while (value != kNoValue && !is_start(value)) {
      const Node* node = makers_[value];
      if (node == nullptr) return false;
      if (node->op->changes_part) {
        update.scatters.insert(node);
        Update inner;
        const auto is_part = [&](int part) { return is_part_of(makers_[part], *node); };
        if (!node->op->changed_part.empty() && depth < kMaxRank && ++traces_ < kMaxTraces &&
            trace(node->tensor("src"), is_part, inner, depth + 1)) {
          update.scatters.merge(inner.scatters);
          update.write_backs.merge(inner.write_backs);
          update.write_backs.insert(node);
        }
      } else if (!node->op->is_view || node->op->is_broadcast) {
        return false;
      }
      value = node->tensor("self");
    }
    return value != kNoValue;
  }

  // Plays the graph through, counting the writes to the input.
  bool are_old_values_dead(int input, const Update& update) const {
    std::map<int, int> versions{{input, 0}};  // of each value that would lie in its memory
    int version = 0;
    const auto is_stale = [&](int value) {
      const auto found = versions.find(value);
      return found != versions.end() && found->second != version;
    };
    for (const Node& node : graph_.nodes) {
      const int self = node.tensor("self");
      const bool is_on_input = versions.contains(self);
      if (node.op->is_view) {
        if (is_on_input && !node.results.empty()) versions[node.results[0]] = versions[self];
        continue;
      }
      std::vector<int> read = node.operands();
      const bool writes_back = update.write_backs.contains(&node);
      if (writes_back) read.erase(std::ranges::find(read, self));
      if (std::ranges::any_of(read, is_stale)) return false;
      if (update.scatters.contains(&node)) {
        const auto is_alias = [&](int value) { return versions.contains(value); };
        if (std::ranges::count_if(read, is_alias) != 1) return false;
      } else if (!is_on_input || node.op->mutates.empty()) {
        continue;
      }
      ++version;
      if (!node.results.empty()) versions[node.results[0]] = version;
    }
    return std::ranges::none_of(graph_.outputs, is_stale, &Output::value);
  }

  static constexpr int kMaxTraces = 1 << 16;  // a damaged file could make them exponential

  const Graph& graph_;
  const std::vector<const Node*> makers_;
  int traces_ = 0;
};

}  // namespace

void write_in_place(Graph& graph) {
  Analysis analysis(graph);
  for (const Node& copy : graph.nodes) {
    if (copy.op->mutates.empty()) continue;
    for (const Node* scatter : analysis.find_scatters(copy)) {
      graph.nodes[scatter - graph.nodes.data()].is_in_place = true;
    }
  }
}

}  // namespace pumice::graph
