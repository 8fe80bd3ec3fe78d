#include "graph/planner/fusion/task_graph.h"

#include <queue>
#include <utility>

namespace pumice::graph {

TaskGraph::TaskGraph(Work& work)
    : work_(work),
      predecessors_(work.tasks.size()),
      successors_(work.tasks.size()),
      slots_(work.tasks.size()),
      users_(work.count_slots()),
      writers_(work.count_slots()) {
  for (int task = 0; task < std::ssize(work.tasks); ++task) {
    for (const auto& [range, writes] : work.tasks[task].accesses()) {
      const int slot = range.begin.slot();
      if (writes && work.slot(slot).is_written_in_parts) continue;
      for (const int earlier : writes ? users_[slot] : writers_[slot]) link(earlier, task);
    }
    update(task);
  }
}

void TaskGraph::link(int earlier, int later) {
  if (earlier == later) return;
  successors_[earlier].insert(later);
  predecessors_[later].insert(earlier);
}

int TaskGraph::sole_writer(int slot) const {
  return writers_[slot].size() == 1 ? *writers_[slot].begin() : -1;
}

bool TaskGraph::would_make_cycle(int earlier, int later, int newest) const {
  std::set<int> seen;
  std::vector<int> open{earlier};
  while (!open.empty()) {
    const int task = open.back();
    open.pop_back();
    for (const int next : successors_[task]) {
      if (next == later && task != earlier) return true;
      if (next != later && next <= newest && seen.insert(next).second) open.push_back(next);
    }
  }
  return false;
}

void TaskGraph::merge(int earlier, int later) {
  for (const int task : std::exchange(predecessors_[later], {})) {
    successors_[task].erase(later);
    link(task, earlier);
  }
  for (const int task : std::exchange(successors_[later], {})) {
    predecessors_[task].erase(later);
    link(earlier, task);
  }
  work_.tasks[earlier].results += ' ' + work_.tasks[later].results;
  work_.tasks[later] = {};
  update(later);
  update(earlier);
}

void TaskGraph::update(int task) {
  for (const int slot : std::exchange(slots_[task], {})) {
    users_[slot].erase(task);
    writers_[slot].erase(task);
  }
  for (const auto& [range, writes] : work_.tasks[task].accesses()) {
    const int slot = range.begin.slot();
    slots_[task].push_back(slot);
    users_[slot].insert(task);
    if (writes) writers_[slot].insert(task);
  }
}

void TaskGraph::reorder() {
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int task = 0; task < std::ssize(work_.tasks); ++task) {
    if (predecessors_[task].empty()) ready.push(task);
  }
  std::vector<Task> ordered;
  size_t visited = 0;
  for (; !ready.empty(); ++visited) {
    const int task = ready.top();
    ready.pop();
    if (!slots_[task].empty()) ordered.push_back(std::move(work_.tasks[task]));
    for (const int next : successors_[task]) {
      predecessors_[next].erase(task);
      if (predecessors_[next].empty()) ready.push(next);
    }
  }
  if (visited != work_.tasks.size()) fail("fusion has made a cycle");
  work_.tasks = std::move(ordered);
}

}  // namespace pumice::graph
