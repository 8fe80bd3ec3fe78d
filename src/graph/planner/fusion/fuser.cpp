#include "graph/planner/fuser.h"

#include <ranges>
#include <utility>

#include "graph/planner/task_graph.h"
#include "ops/core/fusion/fusion.h"

namespace pumice::graph {
namespace {

// Longer chains compile slowly, and spill registers.
constexpr size_t kMaxSteps = 96;

// A chain this small is recomputed in each consumer, even at every element of a broadcast.
constexpr size_t kMaxRecomputedSteps = 8;
constexpr size_t kMaxRecomputedLoads = 2;

bool is_temporary(Work& work, int slot) { return work.slot(slot).role == Slot::Role::kTemporary; }

void eliminate_dead_work(Work& work) {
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

bool has_uncoalesced_store(const Chain& chain, const View& leader) {
  return std::ranges::any_of(chain.stores(), [&](const Chain::Store& store) {
    return ops::is_uncoalesced(leader, store.view);
  });
}

// The state of one fusion pass, which visits the tasks in order.
class Pass {
 public:
  explicit Pass(Work& work) : work_(work), graph_(work) {}

 protected:
  struct Source {
    int task;
    View view;  // as it is loaded
  };

  // The tasks whose results a chain loads, the latest first.
  std::vector<Source> producers_of(int task) const {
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

// Joins each chain with the chains that produce its inputs.
class ElementwiseFusion : Pass {
 public:
  using Pass::Pass;

  void run() {
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      if (!work_.tasks[newest_].chain) continue;
      int task = newest_;
      for (const Source& source : producers_of(task)) try_recomputing(source, task, 0);
      while (join_a_producer(task)) {
      }
      for (const Source& source : producers_of(task))
        try_recomputing(source, task, kMaxRecomputedLoads);
    }
    graph_.reorder();
  }

 private:
  bool join_a_producer(int& task) {
    for (const Source& source : producers_of(task)) {
      std::optional<Chain> joined = join(source, task);
      if (!joined || graph_.would_make_cycle(source.task, task, newest_)) continue;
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

  // A thread of the joined chain sees only its own element, so where one chain writes memory that
  // the other touches, both must index it in the same way.
  bool alias_elementwise(const Chain& earlier, const Chain& later) const {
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
    if (!earlier || !alias_elementwise(*earlier, *later)) return std::nullopt;
    earlier->append(*later);
    earlier->drop_stores([&](const View& view) {
      return work_.fills_slot(view) && is_private_to(view.data.slot(), source.task, task);
    });
    const bool fits =
        earlier->count_views() <= Chain::kMaxViews && earlier->steps().size() <= kMaxSteps;
    return fits && !has_uncoalesced_store(*earlier, leader) ? earlier : std::nullopt;
  }

  static bool is_cheap(const Chain& chain, size_t max_loads) {
    return chain.steps().size() <= kMaxRecomputedSteps && chain.loads().size() <= max_loads &&
           std::ranges::none_of(chain.steps(), &Chain::Step::is_expensive);
  }

  // Recomputes a cheap producer inside its consumer, which may load it through any view.
  void try_recomputing(const Source& source, int task, size_t max_loads) {
    const std::optional<View> stored = filling_store(source);
    if (!stored) return;
    Chain part = *work_.tasks[source.task].chain;
    part.drop_stores([&](const View& view) { return !view.is_same_as(*stored); });
    const bool is_broadcast = source.view.count() > stored->count();
    if (!is_cheap(part, is_broadcast ? max_loads : std::min<size_t>(max_loads, 1))) return;
    for (const View& view : part.loads()) {
      // The chain's own store may have changed an input since it was loaded.
      const int slot = view.data.slot();
      if (work_.slot(slot).role == Slot::Role::kInput && graph_.is_written(slot)) return;
    }
    std::optional<Chain> recomputed = part.reindexed(*stored, source.view);
    if (!recomputed) return;
    const Chain& later = *work_.tasks[task].chain;
    const auto is_uncoalesced = [&](const View& view) {
      return ops::is_uncoalesced(later.stores()[0].view, view);
    };
    if (std::ranges::any_of(recomputed->loads(), is_uncoalesced)) return;
    // Copies of a step must agree, but the producer of a value that only this load needs will go.
    const auto is_of_slot = [&](const View& view) {
      return view.data.slot() == stored->data.slot();
    };
    Chain& producer = *work_.tasks[source.task].chain;
    const bool is_moved = is_private_to(stored->data.slot(), source.task, task) &&
                          producer.stores().size() == 1 &&
                          std::ranges::count_if(later.loads(), is_of_slot) == 1;
    if (!is_moved) recomputed->round_every_step();
    recomputed->append(later);
    recomputed->drop_stores(is_of_slot);
    if (recomputed->count_views() > Chain::kMaxViews) return;
    work_.tasks[task].chain = std::move(recomputed);
    producer.round_every_step();
    graph_.update(task);
  }
};

// Fuses chains into other kernels, as their epilogues and prologues.
class KernelFusion : Pass {
 public:
  using Pass::Pass;

  void run() {
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      if (work_.tasks[newest_].launch) {
        try_prologue(newest_);
        continue;
      }
      for (const Source& source : producers_of(newest_)) {
        if (try_epilogue(source, newest_)) break;
      }
    }
    graph_.reorder();
  }

 private:
  // The launch's only access to the slot of `whole`, if a chain may replace it.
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
  static bool are_independent(const Task& launched, const Task& chained, const View& shared) {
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
    if (chain.count_views() > Chain::kMaxViews || has_uncoalesced_store(chain, source.view) ||
        !are_independent(producer, work_.tasks[task], source.view) ||
        !ops::can_hold(*producer.launch, chain) ||
        graph_.would_make_cycle(source.task, task, newest_)) {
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
      const auto is_uncoalesced = [&](const View& view) {
        return ops::is_uncoalesced(stored, view);
      };
      const std::optional<size_t> access = fusable_access(launch, stored);
      if (!access || chain.stores().size() > 1 || !work_.fills_slot(stored) ||
          std::ranges::any_of(chain.loads(), is_uncoalesced) ||
          !are_independent(work_.tasks[task], producer, stored) || !ops::can_hold(launch, chain) ||
          graph_.would_make_cycle(writer, task, newest_)) {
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
  eliminate_dead_work(work);
  ElementwiseFusion(work).run();
  eliminate_dead_work(work);
  KernelFusion(work).run();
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
