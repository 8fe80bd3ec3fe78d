// A graph for one set of sizes and strides: a flat list of dispatches, with its barriers worked out
// and its addresses left to fill in.
#pragma once

#include "gpu/stream/tape.h"
#include "graph/ir/graph.h"
#include "ops/core/view.h"
#include "ops/random/random.h"

namespace pumice::graph {

using ops::View;

class Plan {
 public:
  Plan(gpu::Device& device, const Graph& graph, std::span<const View> inputs,
       std::span<const int64_t> symbols);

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
  gpu::Device& device_;
  std::vector<bool> is_mutated_;  // one for each input
  std::vector<size_t> at_risk_;   // the inputs, and then outputs, that a fault would taint
  gpu::Tape tape_;
  std::vector<View> outputs_;
  std::vector<int64_t> arena_buffer_bytes_;
  uint64_t philox_offsets_ = 0;
  std::string text_;
};

}  // namespace pumice::graph
