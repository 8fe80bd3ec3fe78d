#include "graph/rewrites/stages.h"

#include <map>
#include <set>

#include "graph/ir/limits.h"
#include "graph/ir/operator.h"
#include "graph/rewrites/rewrite.h"

namespace pumice::graph {
namespace {

constexpr int kUnknown = -1;

struct Placement {
  int stage = 0;

  // A view, or work on constants alone. Each stage that needs it makes it again, since handing it
  // on would copy a weight, or keep one expanded.
  bool is_free = false;

  std::map<int, int> sized;             // by dimension: the symbols that its result's sizes fix
  std::optional<int> read_symbol = {};  // the one that its read-back fixes
};

// Puts each node in the earliest stage that it can be in, so that there are few stages, and
// little work is planned again for a new size.
class Placer {
 public:
  // The first `variables` inputs are no constants.
  Placer(const Graph& graph, size_t variables)
      : graph_(graph),
        known_at_(graph.symbols.size(), kUnknown),
        made_at_(graph.values.size()),
        is_variable_(graph.values.size()) {
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      is_variable_[graph.inputs[i]] = i < variables;
      for (const int symbol : graph.values[graph.inputs[i]].symbols()) known_at_[symbol] = 0;
    }
  }

  std::vector<Placement> place_all() {
    std::vector<Placement> placements;
    placements.reserve(graph_.nodes.size());
    for (const Node& node : graph_.nodes) placements.push_back(place(node));
    for (size_t i = 0; i < placements.size(); ++i) {
      if (!graph_.nodes[i].op->mutates.empty()) placements[i].stage = last_;
    }
    return placements;
  }

  int count_stages() const { return last_ + 1; }

 private:
  Placement place(const Node& node) {
    Placement placement{.stage = earliest_};
    bool is_variable = node.op->is_random || node.read_back || node.results.empty();
    for (const int operand : node.operands()) {
      placement.stage = std::max(placement.stage, made_at_[operand]);
      is_variable = is_variable || is_variable_[operand];
    }
    wait_for(node.symbols(), placement);
    wait_for_sizes(node, placement);
    // Random numbers are drawn in eager mode's order.
    if (node.op->is_random) placement.stage = last_draw_ = std::max(placement.stage, last_draw_);
    if (node.read_back) read_back(*node.read_back, placement);
    for (const auto& [dim, symbol] : placement.sized) known_at_[symbol] = placement.stage;
    placement.is_free = !is_variable || node.op->is_view || node.op->is_broadcast;
    for (const int result : node.results) {
      if (result == Node::kNoValue) continue;
      made_at_[result] = placement.stage;
      is_variable_[result] = is_variable;
    }
    return placement;
  }

  void wait_for(const std::vector<int>& symbols, Placement& placement) const {
    for (const int symbol : symbols) {
      if (known_at_[symbol] == kUnknown) {
        fail("one of its sizes, ", graph_.symbols[symbol],
             ", depends on data that it does not read");
      }
      placement.stage = std::max(placement.stage, known_at_[symbol]);
    }
  }

  // Of symbols that hold one unknown, that one, which it takes out.
  std::optional<int> take_unknown(std::vector<int>& symbols) const {
    const auto found =
        std::ranges::find(symbols, kUnknown, [&](int one) { return known_at_[one]; });
    if (found == symbols.end()) return std::nullopt;
    const int symbol = *found;
    symbols.erase(found);
    return symbol;
  }

  void wait_for_sizes(const Node& node, Placement& placement) const {
    for (const int result : node.results) {
      if (result == Node::kNoValue) continue;
      for (int dim = 0; const Expression& size : graph_.values[result].sizes) {
        std::vector<int> symbols = size.symbols();
        if (node.op->find_sizes) {
          if (const std::optional<int> symbol = take_unknown(symbols))
            placement.sized[dim] = *symbol;
        }
        wait_for(symbols, placement);
        ++dim;
      }
    }
  }

  void read_back(const Expression& number, Placement& placement) {
    std::vector<int> symbols = number.symbols();
    placement.read_symbol = take_unknown(symbols);
    wait_for(symbols, placement);
    const int next = placement.stage + 1;
    if (next == kMaxStages) fail("it waits for data more than ", kMaxStages - 1, " times in turn");
    // A number that was known is only checked, and all that follows may rely on it.
    (placement.read_symbol ? known_at_[*placement.read_symbol] : earliest_) = next;
    last_ = std::max(last_, next);
  }

  const Graph& graph_;
  std::vector<int> known_at_;  // for each symbol, the first stage that may use it
  std::vector<int> made_at_;   // for each value
  std::vector<bool> is_variable_;
  int earliest_ = 0;
  int last_draw_ = 0;
  int last_ = 0;
};

// A graph of some nodes of another. A value that none of them makes becomes an input.
class Excerpt {
 public:
  explicit Excerpt(const Graph& whole) : whole_(whole) {}

  int take(int value) {
    if (const auto found = numbers_.find(value); found != numbers_.end()) return found->second;
    inputs.push_back(value);
    return graph.inputs.emplace_back(define(value));
  }

  void add(Node node) {
    node.rename_operands([&](int value) { return take(value); });
    for (int& result : node.results) {
      if (result != Node::kNoValue) result = define(result);
    }
    graph.nodes.push_back(std::move(node));
  }

  Graph graph;
  std::vector<int> inputs;  // as values of the whole

 private:
  int define(int value) { return numbers_[value] = graph.add_value(whole_.values[value]); }

  const Graph& whole_;
  std::map<int, int> numbers_;
};

std::vector<int> symbols_of(const Graph& graph) {
  std::set<int> all;
  for (const Value& value : graph.values) {
    for (const int symbol : value.symbols()) all.insert(symbol);
  }
  for (const Node& node : graph.nodes) {
    for (const int symbol : node.symbols()) all.insert(symbol);
  }
  return {all.begin(), all.end()};
}

// It goes from the last stage to the first, so that each knows what the later ones take.
class Cutter {
 public:
  Cutter(const Graph& graph, size_t variables) : graph_(graph), makers_(graph.find_makers()) {
    Placer placer(graph, variables);
    placements_ = placer.place_all();
    stages_.resize(placer.count_stages());
    handed_on_.resize(stages_.size());
    for (const int input : graph.inputs) places_.emplace(input, places_.size());
  }

  std::vector<Stage> cut() {
    for (int number = static_cast<int>(stages_.size()) - 1; number >= 0; --number) build(number);
    return std::move(stages_);
  }

 private:
  size_t maker_of(int value) const { return makers_[value] - graph_.nodes.data(); }

  // Its own nodes, and the free ones that they and its outputs need.
  std::set<size_t> find_nodes(int number, const std::vector<Output>& outputs) const {
    std::set<size_t> nodes;
    std::vector<int> needed;
    const auto add = [&](size_t node) {
      if (!nodes.insert(node).second) return;
      for (const int operand : graph_.nodes[node].operands()) needed.push_back(operand);
    };
    for (const Output& output : outputs) needed.push_back(output.value);
    for (size_t node = 0; node < placements_.size(); ++node) {
      if (placements_[node].stage == number && !placements_[node].is_free) add(node);
    }
    while (!needed.empty()) {
      const int value = needed.back();
      needed.pop_back();
      if (makers_[value] != nullptr && placements_[maker_of(value)].is_free) add(maker_of(value));
    }
    return nodes;
  }

  void add_sizings_and_read_backs(int number, std::vector<Output>& outputs) {
    Stage& stage = stages_[number];
    for (size_t i = 0; i < placements_.size(); ++i) {
      if (placements_[i].stage != number) continue;
      const Node& node = graph_.nodes[i];
      for (const auto& [dim, symbol] : placements_[i].sized) {
        Excerpt call(graph_);
        call.add(node);
        stage.sizings.push_back({std::move(call.graph), dim, symbol});
      }
      if (!node.read_back) continue;
      stage.read_backs.push_back({outputs.size(), *node.read_back, placements_[i].read_symbol,
                                  graph_.values[node.results[0]].name});
      outputs.push_back({node.results[0], std::nullopt});
    }
  }

  void build(int number) {
    Stage& stage = stages_[number];
    std::vector<Output> outputs =
        number + 1 == std::ssize(stages_) ? graph_.outputs : handed_on_[number];
    for (const Output& output : handed_on_[number]) stage.outputs.push_back(places_[output.value]);
    add_sizings_and_read_backs(number, outputs);

    Excerpt excerpt(graph_);
    if (number == 0) {
      for (const int input : graph_.inputs) excerpt.take(input);
    }
    for (const size_t node : find_nodes(number, outputs)) excerpt.add(graph_.nodes[node]);
    for (Output& output : outputs) output.value = excerpt.take(output.value);
    for (const int input : excerpt.inputs) {
      const auto [place, is_new] = places_.emplace(input, places_.size());
      stage.inputs.push_back(place->second);
      if (!is_new) continue;
      stage.last_uses.push_back(place->second);
      handed_on_[placements_[maker_of(input)].stage].push_back({input, std::nullopt});
    }
    stage.graph = std::move(excerpt.graph);
    stage.graph.outputs = std::move(outputs);
    stage.graph.symbols = graph_.symbols;
    stage.symbols = symbols_of(stage.graph);
  }

  const Graph& graph_;
  const std::vector<const Node*> makers_;
  std::vector<Placement> placements_;  // one for each node
  std::vector<Stage> stages_;
  std::vector<std::vector<Output>> handed_on_;  // by each stage
  std::map<int, size_t> places_;                // by value
};

}  // namespace

std::vector<Stage> cut_into_stages(Graph graph, size_t variables) {
  // Each tensor that one mask selects from has its own nonzero, and one read-back serves them all.
  const auto reads_back = [](const Node& node) { return node.read_back.has_value(); };
  if (std::ranges::any_of(graph.nodes, reads_back)) merge_common_subexpressions(graph);
  return Cutter(graph, variables).cut();
}

void check_symbols(const Graph& graph) { Placer(graph, 0).place_all(); }

}  // namespace pumice::graph
