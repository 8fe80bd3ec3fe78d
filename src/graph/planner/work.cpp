#include "graph/planner/work.h"

#include "ops/core/layout.h"

namespace pumice::graph {

std::vector<gpu::Access> Task::accesses() const {
  std::vector<gpu::Access> all;
  if (launch) all = launch->accesses();
  if (chain) {
    for (const gpu::Array loaded : chain->loads()) all.push_back({loaded.range, false});
    for (const Chain::Store& store : chain->stores()) all.push_back({store.array().range, true});
  }
  for (const gpu::Range range : awaited) all.push_back({range, false});
  std::erase_if(all, [](const gpu::Access& access) { return access.range.bytes == 0; });
  return all;
}

bool Work::fills_slot(const View& view) const {
  return view.data.is_slot() && view.data.offset() == 0 && ops::is_dense(view) &&
         view.count() * bytes_of(view.dtype) == capture.slot_bytes()[view.data.slot()];
}

size_t Work::collect_launches(const std::string& results) {
  const size_t before = tasks.size();
  for (auto& launch : capture.take_launches()) {
    tasks.push_back({.launch = std::move(launch), .results = results});
  }
  return tasks.size() - before;
}

}  // namespace pumice::graph
