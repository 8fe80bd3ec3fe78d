// A graph for one set of sizes and strides: a flat list of dispatches, with its barriers worked out
// and its addresses left to fill in.
#pragma once

#include <memory>

#include "graph/ir/graph.h"
#include "ops/core/view.h"
#include "ops/random/random.h"

namespace pumice::graph {

using ops::View;

class Schedule;

class Plan {
 public:
  // `weights` are the numbers of the inputs that seldom change. Work on them alone is then not done
  // at every run.
  Plan(gpu::Device& device, const Graph& graph, std::span<const View> inputs,
       std::span<const int64_t> symbols, std::span<const size_t> weights = {});
  ~Plan();
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  // What a caller must allocate: dense views, whose `data` means nothing.
  const std::vector<View>& outputs() const { return outputs_; }

  // How far a run advances the generator's Philox offset.
  uint64_t philox_offsets() const { return philox_offsets_; }

  // Queues the work. The inputs are laid out and aligned as those that the plan was made for, and
  // one that the graph changes overlaps no other. Several threads may call this at once.
  void run(std::span<const View> inputs, std::span<const gpu::Pointer> outputs,
           ops::PhiloxState philox_state = {}) const;

  // A line for each dispatch, and a summary.
  const std::string& text() const { return text_; }

 private:
  struct Shortcut;

  bool try_shortcut(std::span<const uint64_t> bases, std::span<const gpu::Access> accesses,
                    std::span<const gpu::Access> at_risk) const;

  gpu::Device& device_;
  std::vector<bool> is_mutated_;  // one for each input
  std::vector<size_t> at_risk_;   // the inputs, and then outputs, that a fault would taint
  std::unique_ptr<const Schedule> whole_;
  std::unique_ptr<const Shortcut> shortcut_;  // null if nothing is hoisted
  std::vector<View> outputs_;
  std::vector<std::byte> uploaded_;  // the tables that its kernels read, such as a filter's taps
  uint64_t philox_offsets_ = 0;
  std::string text_;
};

}  // namespace pumice::graph
