#include "graph/planner/fusion/fuser.h"

#include <ranges>
#include <utility>

#include "graph/planner/fusion/passes.h"
#include "ops/core/fusion/fusion.h"

namespace pumice::graph {
namespace {

void eliminate_dead_work(Work& work) {
  std::vector<bool> is_needed(work.count_slots());
  for (Task& task : work.tasks | std::views::reverse) {
    if (task.chain) {
      task.chain->drop_stores([&](const View& view) {
        return work.is_temporary(view.data.slot()) && !is_needed[view.data.slot()];
      });
    }
    const std::vector<gpu::Access> accesses = task.accesses();
    const auto matters = [&](const gpu::Access& access) {
      const int slot = access.range.begin.slot();
      return access.writes && (is_needed[slot] || !work.is_temporary(slot));
    };
    if (std::ranges::none_of(accesses, matters)) {
      task = {};
      continue;
    }
    for (const gpu::Access& access : accesses) is_needed[access.range.begin.slot()] = true;
  }
  std::erase_if(work.tasks, [](const Task& task) { return task.is_empty(); });
}

}  // namespace

void fuse(gpu::Device& device, Work& work) {
  eliminate_dead_work(work);
  fuse_siblings(device, work);
  for (const auto pass :
       {fuse_widening_loads, fuse_row_sums, fuse_elementwise, fuse_cats, fuse_into_kernels}) {
    pass(work);
    eliminate_dead_work(work);
  }
  fuse_horizontally(work);
  for (Task& task : std::exchange(work.tasks, {})) {
    if (task.launch) {
      work.tasks.push_back(std::move(task));
    } else {
      ops::run_chain(device, *task.chain);
      work.collect_launches(task.results);
    }
  }
}

}  // namespace pumice::graph
