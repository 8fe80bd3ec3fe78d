#include "graph/runtime/packed_weights.h"

#include <algorithm>

#include "graph/ir/operator.h"

namespace pumice::graph {
namespace {

// Smaller ones, such as zero points and masks, cost less to keep expanded than to expand again.
constexpr double kMinPackedBytes = 16 * 1024;

// What a constant is made from.
struct Origin {
  double stored_bytes = 0;
  bool is_packed = false;
};

// How many times its stored bytes a constant must take to count as expanded. Repacking may pad.
constexpr double kMinGrowth = 1.25;
constexpr double kMinGrowthOnTheWay = 0.5;

// Why a run needs a value.
enum class Need : uint8_t { kNone, kToCompute, kToExpand };

double count_of(const Value& value) {
  return static_cast<double>(value.evaluate_sizes({}).product());
}

double size_of(const Value& value) {
  return count_of(value) * static_cast<double>(bytes_of(value.dtype));
}

bool looks_packed(const Value& weight) {
  const DType dtype = weight.dtype;
  return ((bytes_of(dtype) == 1 && dtype != DType::kBool) || dtype == DType::kInt32) &&
         size_of(weight) >= kMinPackedBytes;
}

std::vector<Origin> find_origins(const Graph& graph, std::span<const int> weights,
                                 const std::vector<bool>& is_constant) {
  std::vector<Origin> origins(graph.values.size());
  for (const int weight : weights) {
    origins[weight] = {size_of(graph.values[weight]), looks_packed(graph.values[weight])};
  }
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!is_constant[i]) continue;
    const Node& node = graph.nodes[i];
    const std::vector<int> operands = node.operands();
    Origin sum{.is_packed = node.op->check_weight != nullptr};  // whose bytes may have any dtype
    for (const int operand : operands) {
      sum.stored_bytes += origins[operand].stored_bytes;
      sum.is_packed |= origins[operand].is_packed;
    }
    for (const int result : node.results) {
      if (result == Node::kNoValue) continue;
      origins[result] = sum;
      if (!node.op->is_view || operands.empty()) continue;
      // A slice stands for its share of the weight.
      origins[result].stored_bytes *=
          count_of(graph.values[result]) / std::max(count_of(graph.values[operands[0]]), 1.0);
    }
  }
  return origins;
}

}  // namespace

std::vector<bool> find_expansions(const Graph& graph, std::span<const int> weights,
                                  const std::vector<bool>& is_constant) {
  const std::vector<Origin> origins = find_origins(graph, weights, is_constant);
  std::vector<Need> needs(graph.values.size());
  for (const Output& output : graph.outputs) needs[output.value] = Need::kToCompute;

  // On the way to an expansion, a step of the same size stays too. The low and the high halves of
  // some bytes are each as large as those.
  const auto is_expanded = [&](int value) {
    if (value == Node::kNoValue || needs[value] == Need::kNone || !origins[value].is_packed) {
      return false;
    }
    const double growth = size_of(graph.values[value]) / origins[value].stored_bytes;
    return growth > (needs[value] == Need::kToExpand ? kMinGrowthOnTheWay : kMinGrowth);
  };
  std::vector<bool> expands(graph.nodes.size());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    const Node& node = graph.nodes[i];
    expands[i] = is_constant[i] && std::ranges::any_of(node.results, is_expanded);
    if (is_constant[i] && !expands[i]) continue;
    for (const int operand : node.operands()) {
      needs[operand] = std::max(needs[operand], expands[i] ? Need::kToExpand : Need::kToCompute);
    }
  }
  return expands;
}

}  // namespace pumice::graph
