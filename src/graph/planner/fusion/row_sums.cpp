// Moves a sum along rows, and the arithmetic on its result, into the chain that spreads that result
// over the rows again. A norm is then one kernel, however it is spelled.
#include "graph/planner/fusion/passes.h"
#include "ops/core/layout.h"

namespace pumice::graph {
namespace {

// A sum that is used no sooner than this is not part of a norm.
constexpr int kMaxDistance = 32;

class RowSumFusion : Pass {
 public:
  using Pass::Pass;

  void run() {
    for (int task = 0; task < std::ssize(work_.tasks); ++task) {
      if (work_.tasks[task].as_row_sum) sink(task);
    }
    std::erase_if(work_.tasks, [](const Task& task) { return task.is_empty(); });
  }

 private:
  // The first task after `task` that uses the slot, if that is a chain nearby.
  std::optional<int> next_chain(int slot, int task) const {
    const auto next = graph_.users(slot).upper_bound(task);
    const bool is_found = next != graph_.users(slot).end() && *next - task <= kMaxDistance &&
                          work_.tasks[*next].chain;
    return is_found ? std::optional(*next) : std::nullopt;
  }

  // A chain with an element for each row is spread over the rows. Empty if it reads `statistic` in
  // any other way than by rows.
  std::optional<Chain> over_rows(const Chain& chain, const View& statistic) const {
    std::optional<View> loaded;
    for (const View& view : chain.loads()) {
      if (view.data.slot() != statistic.data.slot()) continue;
      if (loaded) return std::nullopt;
      loaded = view;
    }
    if (!loaded || chain.stores().size() > 1 || !chain.stores()[0].is_plain() ||
        !work_.fills_slot(chain.stores()[0].view) ||
        work_.slot(chain.stores()[0].view).role == Slot::Role::kInput) {
      return std::nullopt;
    }
    if (loaded->is_same_as(statistic)) return chain;
    return work_.fills_slot(*loaded) ? chain.reindexed(*loaded, statistic) : std::nullopt;
  }

  // Whether the tasks of `moved` can all take the place of the last.
  bool may_move(const std::vector<int>& moved) const {
    // The sum's own task may be a second pass, which reads only partial sums.
    const Task sum{.chain = work_.tasks[moved.front()].as_row_sum};
    for (int other = moved.front(); other < moved.back(); ++other) {
      if (std::ranges::count(moved, other) > 0) continue;
      if (conflict(sum, work_.tasks[other])) return false;
      for (const int task : moved) {
        if (task < other && conflict(work_.tasks[task], work_.tasks[other])) return false;
      }
    }
    return true;
  }

  // A row's own statistics come from registers, so any load of one that is left is of another's.
  static bool reads_other_rows(const Chain& chain) {
    return std::ranges::any_of(chain.loads(), [&](const View& view) {
      return std::ranges::any_of(chain.stores(), [&](const Chain::Store& store) {
        return store.view.data.slot() == view.data.slot();
      });
    });
  }

  void sink(int sum) {
    Chain fused = *work_.tasks[sum].as_row_sum;
    std::vector<int> moved{sum};
    while (fused.stores().back().view.is_expanded()) {
      const View statistic = fused.stores().back().view;
      const std::optional<int> next = next_chain(statistic.data.slot(), moved.back());
      const std::optional<Chain> chain =
          next ? over_rows(*work_.tasks[*next].chain, statistic) : std::nullopt;
      if (!chain) return;
      fused.append(*chain);
      moved.push_back(*next);
    }
    if (reads_other_rows(fused)) return;
    const auto is_moved = [&](int task) { return std::ranges::count(moved, task) > 0; };
    fused.drop_stores([&](const View& view) {
      const int slot = view.data.slot();
      return view.is_expanded() && work_.is_temporary(slot) &&
             std::ranges::all_of(graph_.users(slot), is_moved);
    });
    if (!is_within_limits(fused) || has_uncoalesced_store(fused, fused.leader()) ||
        !may_move(moved))
      return;

    std::string results;
    for (const int task : moved) {
      results += (results.empty() ? "" : " ") + work_.tasks[task].results;
      work_.tasks[task] = {};
    }
    work_.tasks[moved.back()] = {.chain = std::move(fused), .results = results};
    for (const int task : moved) graph_.update(task);
  }
};

}  // namespace

void fuse_row_sums(Work& work) { RowSumFusion(work).run(); }

}  // namespace pumice::graph
