#include "graph/planner/fuser.h"

#include <ranges>
#include <utility>

#include "graph/planner/task_graph.h"
#include "ops/core/fusion/fusion.h"

namespace pumice::graph {
namespace {

// Longer chains compile slowly, and spill registers.
constexpr size_t kMaxSteps = 96;

// What is worth working out again for each element that it is broadcast to.
constexpr size_t kMaxRepeatedSteps = 8;
constexpr size_t kMaxRepeatedLoads = 2;

bool is_temporary(Work& work, int slot) { return work.slot(slot).role == Slot::Role::kTemporary; }

void drop_unneeded(Work& work) {
  std::vector<bool> is_needed(work.count_slots());
  for (Task& task : work.tasks | std::views::reverse) {
    if (task.chain) {
      task.chain->drop_stores([&](const View& view) {
        return is_temporary(work, view.data.slot()) && !is_needed[view.data.slot()];
      });
    }
    const std::vector<gpu::Access> accesses = task.accesses();
    const auto matters = [&](const gpu::Access& access) {
      const int slot = access.range.begin.slot();
      return access.writes && (is_needed[slot] || !is_temporary(work, slot));
    };
    if (std::ranges::none_of(accesses, matters)) {
      task = {};
      continue;
    }
    for (const gpu::Access& access : accesses) is_needed[access.range.begin.slot()] = true;
  }
  std::erase_if(work.tasks, [](const Task& task) { return !task.chain && !task.launch; });
}

bool touches(const Task& task, int slot, bool only_writes = false) {
  return std::ranges::any_of(task.accesses(), [&](const gpu::Access& access) {
    return access.range.begin.slot() == slot && (access.writes || !only_writes);
  });
}

bool stores_stray(const Chain& chain, const View& leader) {
  return std::ranges::any_of(chain.stores(), [&](const Chain::Store& store) {
    return ops::strays_from(leader, store.view);
  });
}

// One sweep over the tasks, in their order.
class Pass {
 public:
  explicit Pass(Work& work) : work_(work), graph_(work) {}

 protected:
  struct Source {
    int task;
    View view;  // as it is loaded
  };

  // The tasks whose results a chain loads, the latest first.
  std::vector<Source> sources_of(int task) const {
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

  bool is_private_to(int slot, int first, int second) const {
    return is_temporary(work_, slot) && std::ranges::all_of(graph_.users(slot), [&](int user) {
             return user == first || user == second;
           });
  }

  Work& work_;
  TaskGraph graph_;
  int newest_ = 0;
};

class Joining : Pass {
 public:
  using Pass::Pass;

  void run() {
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      if (!work_.tasks[newest_].chain) continue;
      int task = newest_;
      for (const Source& source : sources_of(task)) try_repeating(source, task, 0);
      while (join_a_source(task)) {
      }
      for (const Source& source : sources_of(task)) try_repeating(source, task, kMaxRepeatedLoads);
    }
    graph_.reorder();
  }

 private:
  bool join_a_source(int& task) {
    for (const Source& source : sources_of(task)) {
      std::optional<Chain> joined = join(source, task);
      if (!joined || graph_.has_detour(source.task, task, newest_)) continue;
      const auto [first, second] = std::minmax({source.task, task});
      work_.tasks[first].chain = std::move(joined);
      graph_.merge(first, second);
      task = first;
      return true;
    }
    return false;
  }

  // The view through which a chain fills the slot that `source` reads, if it does.
  std::optional<View> filling_store(const Source& source) const {
    const std::optional<Chain>& chain = work_.tasks[source.task].chain;
    if (!chain) return std::nullopt;
    for (const Chain::Store& store : chain->stores()) {
      if (store.view.data.slot() == source.view.data.slot() && work_.fills_slot(store.view)) {
        return store.view;
      }
    }
    return std::nullopt;
  }

  // One thread does an element of both, so they may share memory only element for element.
  bool meet_in_step(const Chain& earlier, const Chain& later) const {
    const auto meets = [](const Chain::Store& store, const View& view) {
      return store.view.data.slot() != view.data.slot() || store.view.is_same_as(view);
    };
    for (const auto& [writer, other] : {std::pair(&earlier, &later), std::pair(&later, &earlier)}) {
      for (const Chain::Store& store : writer->stores()) {
        for (const View& view : other->loads()) {
          if (!meets(store, view)) return false;
        }
        if (work_.slot(store.view).is_written_in_parts) continue;
        for (const Chain::Store& second : other->stores()) {
          if (store.view.data.slot() == second.view.data.slot()) return false;
        }
      }
    }
    return true;
  }

  std::optional<Chain> join(const Source& source, int task) const {
    const std::optional<View> stored = filling_store(source);
    if (!stored || !work_.fills_slot(source.view)) return std::nullopt;
    std::optional<Chain> earlier = work_.tasks[source.task].chain;
    std::optional<Chain> later = work_.tasks[task].chain->reindexed(source.view, *stored);
    View leader = *stored;
    if (!later) {
      later = work_.tasks[task].chain;
      earlier = earlier->reindexed(*stored, leader = source.view);
    }
    if (!earlier || !meet_in_step(*earlier, *later)) return std::nullopt;
    earlier->append(*later);
    earlier->drop_stores([&](const View& view) {
      return work_.fills_slot(view) && is_private_to(view.data.slot(), source.task, task);
    });
    const bool fits =
        earlier->count_views() <= Chain::kMaxViews && earlier->steps().size() <= kMaxSteps;
    return fits && !stores_stray(*earlier, leader) ? earlier : std::nullopt;
  }

  static bool is_cheap(const Chain& chain, size_t most_loads) {
    return chain.steps().size() <= kMaxRepeatedSteps && chain.loads().size() <= most_loads &&
           std::ranges::none_of(chain.steps(), &Chain::Step::is_expensive);
  }

  // Works a cheap result out again in the task that loads it, which may be through any view.
  void try_repeating(const Source& source, int task, size_t most_loads) {
    const std::optional<View> stored = filling_store(source);
    if (!stored) return;
    Chain part = *work_.tasks[source.task].chain;
    part.drop_stores([&](const View& view) { return !view.is_same_as(*stored); });
    const bool is_broadcast = source.view.count() > stored->count();
    if (!is_cheap(part, is_broadcast ? most_loads : std::min<size_t>(most_loads, 1))) return;
    for (const View& view : part.loads()) {
      // The chain's own store may have changed an input since it was loaded.
      const int slot = view.data.slot();
      if (work_.slot(slot).role == Slot::Role::kInput && graph_.is_written(slot)) return;
    }
    std::optional<Chain> repeated = part.reindexed(*stored, source.view);
    if (!repeated) return;
    const Chain& later = *work_.tasks[task].chain;
    const auto strays = [&](const View& view) {
      return ops::strays_from(later.stores()[0].view, view);
    };
    if (std::ranges::any_of(repeated->loads(), strays)) return;
    repeated->round_every_step();
    repeated->append(later);
    repeated->drop_stores(
        [&](const View& view) { return view.data.slot() == stored->data.slot(); });
    if (repeated->count_views() > Chain::kMaxViews) return;
    work_.tasks[task].chain = std::move(repeated);
    work_.tasks[source.task].chain->round_every_step();
    graph_.update(task);
  }
};

class Attaching : Pass {
 public:
  using Pass::Pass;

  void run() {
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      if (work_.tasks[newest_].launch) {
        try_prologue(newest_);
        continue;
      }
      for (const Source& source : sources_of(newest_)) {
        if (try_epilogue(source, newest_)) break;
      }
    }
    graph_.reorder();
  }

 private:
  // The launch's only access to the slot of `whole`, if code may stand in for it.
  static std::optional<size_t> fusable_access(const gpu::CapturedLaunch& launch,
                                              const View& whole) {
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

  // Whether the two have no hazard between them but that of `shared`.
  static bool are_apart(const Task& launched, const Task& chained, const View& shared) {
    const auto is_elsewhere = [&](const View& view) {
      return view.data.slot() != shared.data.slot() || view.is_same_as(shared);
    };
    return std::ranges::all_of(chained.chain->loads(), is_elsewhere) &&
           std::ranges::none_of(chained.accesses(), [&](const gpu::Access& access) {
             const int slot = access.range.begin.slot();
             return slot != shared.data.slot() && touches(launched, slot, !access.writes);
           });
  }

  bool try_epilogue(const Source& source, int task) {
    Task& producer = work_.tasks[source.task];
    if (!producer.launch || !work_.fills_slot(source.view)) return false;
    const std::optional<size_t> access = fusable_access(*producer.launch, source.view);
    if (!access) return false;
    Chain chain = *work_.tasks[task].chain;
    if (!is_private_to(source.view.data.slot(), source.task, task)) {
      chain.store(chain.load(source.view), source.view);
    }
    if (chain.count_views() > Chain::kMaxViews || stores_stray(chain, source.view) ||
        !are_apart(producer, work_.tasks[task], source.view) ||
        !ops::can_hold(*producer.launch, chain) || graph_.has_detour(source.task, task, newest_)) {
      return false;
    }
    ops::fuse_epilogue(*producer.launch, *access, chain, source.view);
    graph_.merge(source.task, task);
    return true;
  }

  void try_prologue(int task) {
    gpu::CapturedLaunch& launch = *work_.tasks[task].launch;
    for (const auto& [range, writes] : work_.tasks[task].accesses()) {
      const int slot = range.begin.slot();
      const int writer = graph_.sole_writer(slot);
      if (writes || writer < 0 || !work_.tasks[writer].chain ||
          !is_private_to(slot, writer, task)) {
        continue;
      }
      Task& producer = work_.tasks[writer];
      const Chain& chain = *producer.chain;
      const View& stored = chain.stores()[0].view;
      const auto strays = [&](const View& view) { return ops::strays_from(stored, view); };
      const std::optional<size_t> access = fusable_access(launch, stored);
      if (!access || chain.stores().size() > 1 || !work_.fills_slot(stored) ||
          std::ranges::any_of(chain.loads(), strays) ||
          !are_apart(work_.tasks[task], producer, stored) || !ops::can_hold(launch, chain) ||
          graph_.has_detour(writer, task, newest_)) {
        continue;
      }
      ops::fuse_prologue(launch, *access, chain);
      producer.chain.reset();
      producer.launch = std::move(work_.tasks[task].launch);
      return graph_.merge(writer, task);
    }
  }
};

}  // namespace

void fuse(gpu::Device& device, Work& work) {
  drop_unneeded(work);
  Joining(work).run();
  drop_unneeded(work);
  Attaching(work).run();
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
