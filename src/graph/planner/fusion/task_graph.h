// The dependency graph of the tasks, kept up to date while the fuser merges them.
#pragma once

#include <set>

#include "graph/planner/work.h"

namespace pumice::graph {

// A task is named by its place in Work::tasks. A merged pair takes the earlier place.
class TaskGraph {
 public:
  explicit TaskGraph(Work& work);

  const std::set<int>& users(int slot) const { return users_[slot]; }

  const std::set<int>& writers(int slot) const { return writers_[slot]; }

  // The one task that writes a slot, or -1.
  int sole_writer(int slot) const;

  // Whether merging the two would make a cycle. No task after `newest` may have been merged yet.
  bool would_make_cycle(int earlier, int later, int newest) const;

  // Gives `earlier` the place of both in the order, and leaves `later` empty.
  void merge(int earlier, int later);

  // After a task's accesses have changed. It keeps the predecessors that it had.
  void update(int task);

  // Makes `later` wait for `earlier`.
  void link(int earlier, int later);

  // Puts the tasks that are not empty in an order that respects all this, and is otherwise as near
  // the old one as can be. The graph is then of no further use.
  void reorder();

 private:
  Work& work_;
  std::vector<std::set<int>> predecessors_;
  std::vector<std::set<int>> successors_;
  std::vector<std::vector<int>> slots_;  // that each task touches
  std::vector<std::set<int>> users_;     // of each slot
  std::vector<std::set<int>> writers_;
};

}  // namespace pumice::graph
