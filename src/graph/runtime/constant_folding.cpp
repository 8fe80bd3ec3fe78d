#include "graph/runtime/constant_folding.h"

#include <map>
#include <ranges>
#include <set>

#include "graph/ir/arguments.h"
#include "graph/ir/operator.h"
#include "graph/runtime/packed_weights.h"

namespace pumice::graph {
namespace {

// Whether it does the same at every run, given the same operands.
bool is_static(const Graph& graph, const Node& node) {
  const auto is_fixed = [&](int result) {
    return result == Node::kNoValue || graph.values[result].symbols().empty();
  };
  return !node.op->is_random && !node.read_back && node.symbols().empty() &&
         std::ranges::all_of(node.results, is_fixed);
}

// For each node, whether it depends only on weights. Those that `stay` count as if they did not.
std::vector<bool> find_constant_nodes(const Graph& graph, std::span<const int> weights,
                                      const std::vector<bool>& stay) {
  std::set<int> constants(weights.begin(), weights.end());
  std::vector<bool> is_constant;
  for (const Node& node : graph.nodes) {
    is_constant.push_back(
        !stay[is_constant.size()] && !node.op->is_broadcast && is_static(graph, node) &&
        std::ranges::all_of(node.operands(), [&](int value) { return constants.contains(value); }));
    if (is_constant.back()) constants.insert(node.results.begin(), node.results.end());
  }
  return is_constant;
}

// Empty unless `value` is the node's weight, and its operator wants that repacked.
std::optional<Dims> order_for_weight(const Graph& graph, const Node& node, int value) {
  const std::optional<WeightLayout>& layout = node.op->weight_layout;
  const Arguments arguments(graph, node, {});
  if (!layout || arguments.value_of(layout->argument) != value) return std::nullopt;
  return layout->order(arguments);
}

// The constants that each run needs, and the order in which it wants each, if it minds.
using Needs = std::map<int, std::optional<Dims>>;

// A permutation costs a run nothing, and nor does a reshape of a weight as it is stored. Left as
// views, they keep tied weights in one buffer.
void leave_views(std::span<const Node> once, std::span<const int> weights, Needs& needed,
                 Graph& each_run) {
  const std::set<int> stored(weights.begin(), weights.end());
  const auto count = [&](int value) { return each_run.values[value].evaluate_sizes({}).product(); };
  std::vector<Node> left;
  for (const Node& node : once | std::views::reverse) {
    const std::vector<int> operands = node.operands();
    if (!node.op->is_view || operands.size() != 1 || node.results.empty()) continue;
    const auto found = needed.find(node.results[0]);
    if (found == needed.end() || found->second) continue;
    const bool reshapes_weight =
        stored.contains(operands[0]) && count(operands[0]) == count(node.results[0]);
    if (!node.op->is_permutation && !reshapes_weight) continue;
    needed.erase(found);
    needed.try_emplace(operands[0]);
    left.push_back(node);
  }
  each_run.nodes.insert(each_run.nodes.begin(), left.rbegin(), left.rend());
}

// Cuts the work into steps, whose inputs come to no more than the largest weight where they can.
class StepCutter {
 public:
  StepCutter(const Graph& graph, std::span<const int> weights) : graph_(graph) {
    for (const int weight : weights) budget_ = std::max(budget_, size_of(weight));
  }

  void add(const Node& node) {
    take(node.operands());
    steps_.back().nodes.push_back(node);
    for (const int result : node.results) {
      at_hand_.insert(result);
      makers_[result] = steps_.size() - 1;
    }
  }

  void repack(int weight) {
    take({weight});
    makers_[weight] = steps_.size() - 1;
  }

  std::vector<FoldingStep> finish(const Needs& needed) {
    std::map<int, size_t> last_users;
    for (size_t step = 0; step < steps_.size(); ++step) {
      for (const int input : steps_[step].inputs) last_users[input] = step;
    }
    for (const auto& [value, step] : last_users) {
      if (!needed.contains(value)) steps_[step].last_uses.push_back(value);
    }
    for (const auto& [value, step] : makers_) {
      if (const auto found = needed.find(value); found != needed.end()) {
        steps_[step].outputs.push_back({value, found->second});
      } else if (last_users.contains(value)) {
        steps_[step].outputs.push_back({value, std::nullopt});
      }
    }
    return std::move(steps_);
  }

 private:
  int64_t size_of(int value) const {
    return graph_.values[value].evaluate_sizes({}).product() * bytes_of(graph_.values[value].dtype);
  }

  void take(const std::vector<int>& values) {
    int64_t more = 0;
    for (const int value : values) more += at_hand_.contains(value) ? 0 : size_of(value);
    if (steps_.empty() || (more > 0 && input_bytes_ > 0 && input_bytes_ + more > budget_)) {
      steps_.emplace_back();
      at_hand_.clear();
      input_bytes_ = 0;
    }
    for (const int value : values) {
      if (!at_hand_.insert(value).second) continue;
      steps_.back().inputs.push_back(value);
      input_bytes_ += size_of(value);
    }
  }

  const Graph& graph_;
  int64_t budget_ = 0;
  std::vector<FoldingStep> steps_;
  std::map<int, size_t> makers_;

  // Of the last step.
  std::set<int> at_hand_;
  int64_t input_bytes_ = 0;
};

}  // namespace

Folding fold(const Graph& graph, size_t given) {
  const std::span weights = std::span(graph.inputs).subspan(given);
  Graph each_run{.symbols = graph.symbols, .values = graph.values, .outputs = graph.outputs};
  std::vector<Node> once;
  std::set<int> constants(weights.begin(), weights.end());
  const auto is_constant = [&](int value) { return constants.contains(value); };
  Needs needed;
  std::vector<bool> folds =
      find_constant_nodes(graph, weights, std::vector<bool>(graph.nodes.size()));
  folds = find_constant_nodes(graph, weights, find_expansions(graph, weights, folds));
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    if (folds[i]) {
      once.push_back(node);
      constants.insert(node.results.begin(), node.results.end());
      continue;
    }
    each_run.nodes.push_back(node);
    for (const int value : node.operands()) {
      if (is_constant(value) && !needed[value])
        needed[value] = order_for_weight(graph, node, value);
    }
  }
  for (const Output& output : graph.outputs) {
    if (is_constant(output.value)) needed.try_emplace(output.value);
  }
  leave_views(once, weights, needed, each_run);

  each_run.inputs.assign(graph.inputs.begin(), graph.inputs.begin() + given);
  for (const auto& [value, order] : needed) each_run.inputs.push_back(value);
  StepCutter cutter(graph, weights);
  for (const Node& node : once) cutter.add(node);
  for (const int weight : weights) {
    if (needed.contains(weight) && needed[weight]) cutter.repack(weight);
  }
  return {cutter.finish(needed), std::move(each_run)};
}

}  // namespace pumice::graph
