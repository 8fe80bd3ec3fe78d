// Fuses chains into other kernels, as their epilogues and prologues.
#include "graph/planner/fusion/passes.h"
#include "ops/core/fusion/fusion.h"

namespace pumice::graph {
namespace {

// A chain this small, such as a causal mask, is the prologue of every kernel that reads it.
constexpr size_t kMaxSharedSteps = 16;

bool touches(const Task& task, int slot, bool only_writes = false) {
  return std::ranges::any_of(task.accesses(), [&](const gpu::Access& access) {
    return access.range.begin.slot() == slot && (access.writes || !only_writes);
  });
}

class KernelFusion : Pass {
 public:
  using Pass::Pass;

  void run() {
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      if (work_.tasks[newest_].launch) {
        if (!work_.tasks[newest_].only_widens) try_prologue(newest_);
        continue;
      }
      for (const Source& source : producers_of(newest_)) {
        if (try_epilogue(source, newest_)) break;
      }
    }
    graph_.reorder();
  }

 private:
  // Whether the two have no hazard between them but those of `shared`.
  static bool are_independent(const Task& launched, const Task& chained,
                              std::span<const View> shared) {
    const auto find_shared = [&](int slot) {
      return std::ranges::find(shared, slot, [](const View& view) { return view.data.slot(); });
    };
    const auto is_elsewhere = [&](const View& view) {
      const auto found = find_shared(view.data.slot());
      return found == shared.end() || view.is_same_as(*found);
    };
    return std::ranges::all_of(chained.chain->loads(), is_elsewhere) &&
           std::ranges::none_of(chained.accesses(), [&](const gpu::Access& access) {
             const int slot = access.range.begin.slot();
             return find_shared(slot) == shared.end() && touches(launched, slot, !access.writes);
           });
  }

  // The first of a pair of siblings, if the chain loads it just as it does the second, `result`.
  static std::optional<ops::Twin> find_twin(const Task& producer, const Chain& chain,
                                            const View& result) {
    if (!producer.as_siblings || !producer.as_siblings->are_paired ||
        producer.as_siblings->linears[1].out.data != result.data) {
      return std::nullopt;
    }
    View view = result;
    view.data = producer.as_siblings->linears[0].out.data;
    const std::optional<size_t> access = fusable_access(*producer.launch, view);
    const auto is_it = [&](const View& loaded) { return loaded.is_same_as(view); };
    if (!access || std::ranges::none_of(chain.loads(), is_it)) return std::nullopt;
    return ops::Twin{*access, view};
  }

  bool try_epilogue(const Source& source, int task) {
    Task& producer = work_.tasks[source.task];
    if (!producer.launch || !work_.fills_slot(source.view)) return false;
    const std::optional<size_t> access = fusable_access(*producer.launch, source.view);
    if (!access) return false;
    Chain chain = *work_.tasks[task].chain;
    const std::optional<ops::Twin> twin = find_twin(producer, chain, source.view);
    std::vector<View> given{source.view};
    if (twin) given.push_back(twin->view);
    for (const View& view : given) {
      if (!is_private_to(view.data.slot(), source.task, task)) chain.store(chain.load(view), view);
    }
    if (!chain.fits_a_kernel() || has_uncoalesced_store(chain, source.view) ||
        !are_independent(producer, work_.tasks[task], given) ||
        !ops::can_hold(*producer.launch, chain) ||
        graph_.would_make_cycle(source.task, task, newest_)) {
      return false;
    }
    ops::fuse_epilogue(*producer.launch, *access, chain, source.view, twin);
    graph_.merge(source.task, task);
    return true;
  }

  // Whether a chain's result need never be stored, though several kernels read it.
  bool suits_every_reader(const Chain& chain, int writer) const {
    const View& stored = chain.stores()[0].view;
    int64_t loaded_bytes = 0;
    for (const gpu::Array loaded : chain.loads()) loaded_bytes += loaded.range.bytes;
    const auto takes_it = [&](int user) {
      const Task& task = work_.tasks[user];
      return user == writer ||
             (task.launch && !task.only_widens && fusable_access(*task.launch, stored));
    };
    return work_.is_temporary(stored.data.slot()) && is_cheap(chain, kMaxSharedSteps) &&
           loaded_bytes < gpu::Array(stored).range.bytes && may_recompute(chain) &&
           std::ranges::all_of(graph_.users(stored.data.slot()), takes_it);
  }

  void try_prologue(int task) {
    gpu::CapturedLaunch& launch = *work_.tasks[task].launch;
    for (const auto& [range, writes] : work_.tasks[task].accesses()) {
      const int slot = range.begin.slot();
      const int writer = graph_.sole_writer(slot);
      if (writes || writer < 0 || !work_.tasks[writer].chain) continue;
      Task& producer = work_.tasks[writer];
      Chain& chain = *producer.chain;
      const View& stored = chain.stores()[0].view;
      const auto is_uncoalesced = [&](const View& view) {
        return ops::is_uncoalesced(stored, view);
      };
      const std::optional<size_t> access = fusable_access(launch, stored);
      if (!access || chain.stores().size() > 1 || !work_.fills_slot(stored) ||
          std::ranges::any_of(chain.loads(), is_uncoalesced) ||
          !are_independent(work_.tasks[task], producer, {&stored, 1}) ||
          !ops::can_hold(launch, chain)) {
        continue;
      }
      if (suits_every_reader(chain, writer)) {
        if (!is_private_to(slot, writer, task)) chain.round_every_step();
        ops::fuse_prologue(launch, *access, chain);
        return note_recomputed(chain, task);
      }
      if (!is_private_to(slot, writer, task) || graph_.would_make_cycle(writer, task, newest_))
        continue;
      ops::fuse_prologue(launch, *access, chain);
      producer.chain.reset();
      producer.launch = std::move(work_.tasks[task].launch);
      return graph_.merge(writer, task);
    }
  }
};

}  // namespace

void fuse_into_kernels(Work& work) { KernelFusion(work).run(); }

}  // namespace pumice::graph
