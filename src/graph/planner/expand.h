// The first step of making a plan: each node becomes tasks, and each value a view of a slot.
#pragma once

#include "graph/ir/graph.h"
#include "graph/planner/work.h"

namespace pumice::graph {

// Kernels choose their accesses by how an array is aligned, up to this.
constexpr int64_t kMaxVectorBytes = 16;

struct Expansion {
  std::vector<View> outputs;  // each fills a slot of its own
  uint64_t philox_offsets;    // how many a run consumes
};

// An input's slot starts at the multiple of kMaxVectorBytes at or before it.
Expansion expand(gpu::Device& device, const Graph& graph, std::span<const View> inputs,
                 std::span<const int64_t> symbols, Work& work);

}  // namespace pumice::graph
