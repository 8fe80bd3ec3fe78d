// The fusion passes, each in a file of its own. fuser.cpp has their order.
#pragma once

#include "graph/planner/fusion/task_graph.h"

namespace pumice::graph {

void fuse_siblings(gpu::Device& device, Work& work);
void fuse_widening_loads(Work& work);
void fuse_row_sums(Work& work);
void fuse_elementwise(Work& work);
void fuse_cats(Work& work);
void fuse_into_kernels(Work& work);
void fuse_horizontally(Work& work);

// Whether the two must keep their order: one writes a slot that the other touches.
bool conflict(const Task& first, const Task& second);

// Whether a chain is short enough to compile quickly and keep its values in registers.
bool is_within_limits(const Chain& chain);

// Whether a chain costs less to compute again than to store.
bool is_cheap(const Chain& chain, size_t max_steps);

// One chain that does the work of two independent ones, if they have as many elements and fit.
std::optional<Chain> side_by_side(Chain first, const Chain& second);

bool has_uncoalesced_store(const Chain& chain, const View& leader);

// The launch's only access to the slot of `whole`, if a chain may replace it.
std::optional<size_t> fusable_access(const gpu::CapturedLaunch& launch, const View& whole);

// The state of a pass that visits the tasks in order, and merges them.
class Pass {
 public:
  explicit Pass(Work& work) : work_(work), graph_(work) {}

 protected:
  struct Source {
    int task;
    View view;  // as it is loaded
  };

  // The tasks whose results a chain loads, the latest first.
  std::vector<Source> producers_of(int task) const;

  bool is_private_to(int slot, int first, int second) const;

  // Whether what a chain loads is still the same for any task up to the newest.
  bool may_recompute(const Chain& chain) const;

  // After a task has taken on a copy of a chain. Later writers of its inputs then wait for it.
  void note_recomputed(const Chain& chain, int task);

  Work& work_;
  TaskGraph graph_;
  int newest_ = 0;
};

}  // namespace pumice::graph
