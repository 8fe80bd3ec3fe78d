// A graph, with an LRU cache of its plans: one for each set of input sizes and strides.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "graph/planner/plan.h"

namespace pumice::graph {

class Program {
 public:
  static constexpr size_t kMaxPlans = 32;

  explicit Program(Graph graph) : graph_(std::move(graph)), is_mutated_(graph_.find_mutated()) {}

  // The inputs that overlap one which the graph changes. A plan must be given copies of them.
  std::vector<size_t> find_aliases(std::span<const View> inputs) const;

  // Throws Unsupported if the engine or the device cannot run the graph on these inputs.
  std::shared_ptr<const Plan> plan(gpu::Device& device, std::span<const View> inputs,
                                   std::span<const int64_t> symbols);

 private:
  using Key = std::vector<int64_t>;

  const Graph graph_;
  const std::vector<bool> is_mutated_;
  std::mutex mutex_;
  std::list<std::pair<Key, std::shared_ptr<const Plan>>> plans_;  // the last used first
};

}  // namespace pumice::graph
