#include "graph/runtime/packed_weights.h"

#include <algorithm>
#include <map>

#include "graph/ir/operator.h"

namespace pumice::graph {
namespace {

// Smaller ones, such as zero points and masks, cost less to keep expanded than to expand again.
constexpr double kMinPackedBytes = 16 * 1024;

// What a constant is made from.
struct Origin {
  std::map<int, double> shares;  // of each weight, which counts once however often it is read
  bool is_packed = false;
  bool has_words = false;  // of int32, which may be indices as well as packed codes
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

double stored_bytes_of(const Graph& graph, const Origin& origin) {
  double bytes = 0;
  for (const auto& [weight, share] : origin.shares) bytes += share * size_of(graph.values[weight]);
  return bytes;
}

Origin origin_of(const Graph& graph, int weight) {
  const DType dtype = graph.values[weight].dtype;
  const bool is_large = size_of(graph.values[weight]) >= kMinPackedBytes;
  return {.shares = {{weight, 1.0}},
          .is_packed = is_large && bytes_of(dtype) == 1 && dtype != DType::kBool,
          .has_words = is_large && dtype == DType::kInt32};
}

bool takes_words_apart(const Node& node) {
  return node.op->name.starts_with("aten.bitwise_") || node.op->name.starts_with("aten.remainder");
}

std::vector<Origin> find_origins(const Graph& graph, std::span<const int> weights,
                                 const std::vector<bool>& is_constant) {
  std::vector<Origin> origins(graph.values.size());
  for (const int weight : weights) origins[weight] = origin_of(graph, weight);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    if (!is_constant[i]) continue;
    const Node& node = graph.nodes[i];
    const std::vector<int> operands = node.operands();
    Origin sum{.is_packed = node.op->check_weight != nullptr};  // whose bytes may have any dtype
    for (const int operand : operands) {
      for (const auto& [weight, share] : origins[operand].shares) {
        sum.shares[weight] = std::min(sum.shares[weight] + share, 1.0);
      }
      sum.is_packed |= origins[operand].is_packed;
      sum.has_words |= origins[operand].has_words;
    }
    sum.is_packed |= sum.has_words && takes_words_apart(node);
    for (const int result : node.results) {
      if (result == Node::kNoValue) continue;
      origins[result] = sum;
      if (!node.op->is_view || operands.empty()) continue;
      // A slice stands for its share of the weight.
      const double part =
          count_of(graph.values[result]) / std::max(count_of(graph.values[operands[0]]), 1.0);
      for (auto& [weight, share] : origins[result].shares) share *= part;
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
    const double growth = size_of(graph.values[value]) / stored_bytes_of(graph, origins[value]);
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
