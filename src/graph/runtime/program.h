// A graph, with an LRU cache of its plans: one for each set of input sizes and strides.
#pragma once

#include <exception>
#include <list>
#include <memory>
#include <mutex>

#include "graph/planner/plan.h"

namespace pumice::graph {

class Program {
 public:
  static constexpr size_t kMaxPlans = 32;

  // `weights` are as for a Plan.
  explicit Program(Graph graph, std::vector<size_t> weights = {});

  bool mutates(size_t input) const { return is_mutated_.at(input); }

  // The inputs that overlap one which the graph changes. A plan must be given copies of them.
  std::vector<size_t> find_aliases(std::span<const View> inputs) const;

  // Throws Unsupported if the engine or the device cannot run the graph on these inputs.
  std::shared_ptr<const Plan> plan(gpu::Device& device, std::span<const View> inputs,
                                   std::span<const int64_t> symbols);

 private:
  using Key = std::vector<int64_t>;

  // A refusal is kept too, so that a caller who goes on without a plan does not pay for it again.
  struct Entry {
    Key key;
    std::shared_ptr<const Plan> plan;
    std::exception_ptr refusal;
  };

  Entry make_entry(Key key, gpu::Device& device, std::span<const View> inputs,
                   std::span<const int64_t> symbols) const;

  const Graph graph_;
  const std::vector<bool> is_mutated_;
  const std::vector<size_t> weights_;
  std::mutex mutex_;
  std::list<Entry> plans_;  // the last used first
};

}  // namespace pumice::graph
