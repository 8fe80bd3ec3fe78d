#include "graph/planner/fusion/passes.h"

namespace pumice::graph {
namespace {

constexpr size_t kMaxSteps = 96;

}  // namespace

bool conflict(const Task& first, const Task& second) {
  const std::vector<gpu::Access> others = second.accesses();
  return std::ranges::any_of(first.accesses(), [&](const gpu::Access& own) {
    return std::ranges::any_of(others, [&](const gpu::Access& other) {
      return own.range.begin.slot() == other.range.begin.slot() && (own.writes || other.writes);
    });
  });
}

bool is_within_limits(const Chain& chain) {
  return chain.fits_a_kernel() && chain.steps().size() <= kMaxSteps;
}

bool is_cheap(const Chain& chain, size_t max_steps) {
  return chain.steps().size() <= max_steps &&
         std::ranges::none_of(chain.steps(), &Chain::Step::is_expensive);
}

std::optional<Chain> side_by_side(Chain first, const Chain& second) {
  const auto shape_of = [](const Chain& chain) {
    return View::contiguous({}, DType::kUInt8, chain.leader().sizes);
  };
  // Alone, a copy of float64 moves only bits, even on a device without that type.
  if (shape_of(first).count() != shape_of(second).count() || first.uses_float64() ||
      second.uses_float64()) {
    return std::nullopt;
  }
  const std::optional<Chain> reshaped = second.reindexed(shape_of(second), shape_of(first));
  if (!reshaped) return std::nullopt;
  first.append(*reshaped);
  return is_within_limits(first) ? std::optional(std::move(first)) : std::nullopt;
}

bool has_uncoalesced_store(const Chain& chain, const View& leader) {
  return std::ranges::any_of(chain.stores(), [&](const Chain::Store& store) {
    return ops::is_uncoalesced(leader, store.view);
  });
}

std::optional<size_t> fusable_access(const gpu::CapturedLaunch& launch, const View& whole) {
  std::optional<size_t> found;
  const std::vector<gpu::Access> accesses = launch.accesses();
  for (size_t i = 0; i < accesses.size(); ++i) {
    const gpu::Pointer begin = accesses[i].range.begin;
    if (begin.slot() != whole.data.slot()) continue;
    if (found || begin != whole.data || !launch.allows_fusion_at(i) ||
        launch.buffer(i).dtype() != whole.dtype) {
      return std::nullopt;
    }
    found = i;
  }
  return found;
}

std::vector<Pass::Source> Pass::producers_of(int task) const {
  std::vector<Source> sources;
  for (const View& view : work_.tasks[task].chain->loads()) {
    const int slot = view.data.slot();
    const int writer = graph_.sole_writer(slot);
    if (writer >= 0 && writer != task && work_.slot(slot).role != Slot::Role::kInput) {
      sources.push_back({writer, view});
    }
  }
  std::ranges::stable_sort(sources, std::greater(), &Source::task);
  return sources;
}

bool Pass::is_private_to(int slot, int first, int second) const {
  return work_.is_temporary(slot) && std::ranges::all_of(graph_.users(slot), [&](int user) {
           return user == first || user == second;
         });
}

bool Pass::may_recompute(const Chain& chain) const {
  return std::ranges::all_of(chain.loads(), [&](const View& view) {
    const std::set<int>& writers = graph_.writers(view.data.slot());
    return work_.slot(view).role != Slot::Role::kInput || writers.empty() ||
           *writers.begin() > newest_;
  });
}

void Pass::note_recomputed(const Chain& chain, int task) {
  graph_.update(task);
  for (const View& view : chain.loads()) {
    if (work_.slot(view).role != Slot::Role::kInput) continue;
    for (const int writer : graph_.writers(view.data.slot())) graph_.link(task, writer);
  }
}

}  // namespace pumice::graph
