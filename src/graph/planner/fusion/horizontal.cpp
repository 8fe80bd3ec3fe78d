// Horizontal fusion: joins small chains that follow one another and share nothing, such as those
// that advance each layer's count of keys.
#include <utility>

#include "graph/planner/fusion/passes.h"

namespace pumice::graph {
namespace {

// Larger chains would run no faster together, and their layouts might differ.
constexpr int64_t kMaxElements = 256;

bool is_small(const Task& task) {
  return task.chain && task.chain->find_row_sum() == nullptr &&
         task.chain->leader().count() <= kMaxElements;
}

bool try_joining(Task& earlier, const Task& later) {
  if (!is_small(earlier) || !is_small(later) || conflict(earlier, later)) return false;
  std::optional<Chain> both = side_by_side(*earlier.chain, *later.chain);
  if (!both) return false;
  earlier.chain = std::move(both);
  earlier.results += ' ' + later.results;
  return true;
}

}  // namespace

void fuse_horizontally(Work& work) {
  for (Task& task : std::exchange(work.tasks, {})) {
    if (work.tasks.empty() || !try_joining(work.tasks.back(), task))
      work.tasks.push_back(std::move(task));
  }
}

}  // namespace pumice::graph
