// Elementwise fusion: joins each chain with the chains that produce its inputs.
#include "graph/planner/fusion/passes.h"

namespace pumice::graph {
namespace {

// A chain this small is recomputed in each consumer, even at every element of a broadcast.
constexpr size_t kMaxRecomputedSteps = 8;
constexpr size_t kMaxRecomputedLoads = 2;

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
      if (store.view.data.slot() == source.view.data.slot() && store.is_plain() &&
          work_.fills_slot(store.view)) {
        return store.view;
      }
    }
    return std::nullopt;
  }

  // A thread of the joined chain sees only its own element, so where one chain writes memory that
  // the other touches, both must index it in the same way.
  bool alias_elementwise(const Chain& earlier, const Chain& later) const {
    const auto meets = [](const Chain::Store& store, const View& view, bool is_read_back) {
      const bool is_known = is_read_back ? store.is_plain() : store.indices.empty();
      return store.view.data.slot() != view.data.slot() ||
             (is_known && store.view.is_same_as(view));
    };
    for (const auto& [writer, other] : {std::pair(&earlier, &later), std::pair(&later, &earlier)}) {
      for (const Chain::Store& store : writer->stores()) {
        for (const View& view : other->loads()) {
          if (!meets(store, view, writer == &earlier)) return false;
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
    return is_within_limits(*earlier) && !has_uncoalesced_store(*earlier, leader) ? earlier
                                                                                  : std::nullopt;
  }

  // Recomputes a cheap producer inside its consumer, which may load it through any view.
  void try_recomputing(const Source& source, int task, size_t max_loads) {
    const std::optional<View> stored = filling_store(source);
    if (!stored) return;
    Chain part = *work_.tasks[source.task].chain;
    part.drop_stores([&](const View& view) { return !view.is_same_as(*stored); });
    const bool is_broadcast = source.view.count() > stored->count();
    if (!is_broadcast) max_loads = std::min<size_t>(max_loads, 1);
    if (!is_cheap(part, kMaxRecomputedSteps) || part.loads().size() > max_loads ||
        !may_recompute(part)) {
      return;
    }
    std::optional<Chain> recomputed = part.reindexed(*stored, source.view);
    if (!recomputed) return;
    const Chain& later = *work_.tasks[task].chain;
    const auto is_uncoalesced = [&](const View& view) {
      return ops::is_uncoalesced(later.leader(), view);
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
    if (!recomputed->fits_a_kernel()) return;
    work_.tasks[task].chain = std::move(recomputed);
    producer.round_every_step();
    note_recomputed(part, task);
  }
};

}  // namespace

void fuse_elementwise(Work& work) { ElementwiseFusion(work).run(); }

}  // namespace pumice::graph
