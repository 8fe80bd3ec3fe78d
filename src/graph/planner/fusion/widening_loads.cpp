// Lets a float32 GEMM read the 16-bit tensor that its operand was cast from, as LoRA's adapters
// need. It runs before chains are joined, which would have a producer store both.
#include "graph/planner/fusion/passes.h"
#include "ops/core/fusion/fusion.h"

namespace pumice::graph {
namespace {

constexpr size_t kMaxSteps = 6;

class WideningLoads : Pass {
 public:
  using Pass::Pass;

  void run() {
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      if (!work_.tasks[newest_].only_widens) continue;
      for (const auto& [range, writes] : work_.tasks[newest_].accesses()) {
        if (!writes) try_widening(range.begin.slot());
      }
    }
    graph_.reorder();
  }

 private:
  // The chain that fills a slot from one load, if it may be computed again.
  std::optional<Chain> find_maker(int slot) const {
    const int writer = graph_.sole_writer(slot);
    if (writer < 0 || work_.slot(slot).role == Slot::Role::kInput) return std::nullopt;
    const std::optional<Chain>& chain = work_.tasks[writer].chain;
    const bool suits = chain && chain->stores().size() == 1 && chain->stores()[0].is_plain() &&
                       work_.fills_slot(chain->stores()[0].view) && chain->loads().size() == 1 &&
                       chain->find_row_sum() == nullptr && may_recompute(*chain);
    return suits ? chain : std::nullopt;
  }

  // That chain, with those before it back to a narrower tensor.
  std::optional<Chain> from_narrower(int slot) const {
    std::optional<Chain> chain = find_maker(slot);
    while (chain && is_cheap(*chain, kMaxSteps)) {
      const View loaded = chain->loads()[0];
      const View stored = chain->stores()[0].view;
      if (ops::is_uncoalesced(stored, loaded)) break;
      if (bytes_of(loaded.dtype) < bytes_of(stored.dtype)) return chain;
      std::optional<Chain> earlier = find_maker(loaded.data.slot());
      if (earlier) earlier = earlier->reindexed(earlier->stores()[0].view, loaded);
      if (!earlier) break;
      earlier->append(*chain);
      earlier->drop_stores([&](const View& view) { return !view.is_same_as(stored); });
      chain = std::move(earlier);
    }
    return std::nullopt;
  }

  void try_widening(int slot) {
    std::optional<Chain> chain = from_narrower(slot);
    if (!chain) return;
    gpu::CapturedLaunch& launch = *work_.tasks[newest_].launch;
    const std::optional<size_t> access = fusable_access(launch, chain->stores()[0].view);
    if (!access || !ops::can_hold(launch, *chain)) return;
    chain->round_every_step();
    ops::fuse_prologue(launch, *access, *chain);
    note_recomputed(*chain, newest_);
  }
};

}  // namespace

void fuse_widening_loads(Work& work) { WideningLoads(work).run(); }

}  // namespace pumice::graph
