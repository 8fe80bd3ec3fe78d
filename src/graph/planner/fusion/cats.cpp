// Lets a chain read the parts of a `cat` where they are made. The chain is cut into a piece for
// each part, and pieces of equal size share a kernel, as the two halves of a rotary embedding do.
#include "graph/planner/fusion/passes.h"

namespace pumice::graph {
namespace {

constexpr size_t kMaxPieces = 4;
constexpr size_t kMaxSharedSteps = 8;  // of a part that several chains compute

class CatFusion : Pass {
 public:
  using Pass::Pass;

  void run() {
    std::vector<std::vector<Chain>> pieces(work_.tasks.size());
    for (; newest_ < std::ssize(work_.tasks); ++newest_) {
      const std::optional<Chain>& chain = work_.tasks[newest_].chain;
      if (chain) pieces[newest_] = cut(*chain, 0);
    }
    std::vector<Task> tasks;
    for (int task = 0; task < std::ssize(pieces); ++task) {
      Task& whole = work_.tasks[task];
      if (pieces[task].empty()) {
        tasks.push_back(std::move(whole));
        continue;
      }
      for (const Chain::Store& store : whole.chain->stores()) {
        Slot& slot = work_.slot(store.view);
        slot.is_written_in_parts |=
            slot.role != Slot::Role::kInput && graph_.sole_writer(store.view.data.slot()) == task;
      }
      for (Chain& piece : paired(std::move(pieces[task]))) {
        tasks.push_back({.chain = std::move(piece), .results = whole.results});
      }
    }
    work_.tasks = std::move(tasks);
  }

 private:
  bool may_cut(int task) const {
    const std::optional<Chain>& chain = work_.tasks[task].chain;
    return chain && chain->find_row_sum() == nullptr;
  }

  // Whether the newest task would load the same as `part` did, in whatever order its pieces run.
  bool may_delay(int part) const {
    return std::ranges::all_of(work_.tasks[part].chain->loads(), [&](const View& view) {
      const std::set<int>& writers = graph_.writers(view.data.slot());
      const auto next = writers.lower_bound(part);
      return next == writers.end() || *next > newest_;
    });
  }

  // Whether a view is the whole of a cat that then need not be stored.
  bool is_avoidable_cat(const View& view) const {
    const int slot = view.data.slot();
    const std::set<int>& parts = graph_.writers(slot);
    if (!work_.slot(slot).is_written_in_parts || !work_.is_temporary(slot) ||
        !work_.fills_slot(view)) {
      return false;
    }
    const bool is_shared = graph_.users(slot).size() > parts.size() + 1;
    return std::ranges::all_of(graph_.users(slot), [&](int task) { return may_cut(task); }) &&
           std::ranges::all_of(parts, [&](int part) {
             const Chain& chain = *work_.tasks[part].chain;
             return part < newest_ && chain.stores().size() == 1 && may_delay(part) &&
                    (!is_shared || is_cheap(chain, kMaxSharedSteps));
           });
  }

  // Empty if the chain stays as it is.
  std::vector<Chain> cut(const Chain& chain, size_t depth) const {
    if (depth == kMaxPieces || chain.find_row_sum() != nullptr) return {};
    const std::vector<View> loads = chain.loads();
    const auto cat =
        std::ranges::find_if(loads, [&](const View& view) { return is_avoidable_cat(view); });
    if (cat == loads.end()) return {};
    const auto is_of_cat = [&](const View& view) { return view.data.slot() == cat->data.slot(); };
    if (std::ranges::count_if(loads, is_of_cat) > 1) return {};

    std::vector<Chain> pieces;
    for (const int part : graph_.writers(cat->data.slot())) {
      Chain piece = *work_.tasks[part].chain;
      const std::optional<Chain> rest = chain.reindexed(*cat, piece.stores()[0].view);
      if (!rest) return {};
      piece.append(*rest);
      piece.drop_stores(is_of_cat);
      if (!is_within_limits(piece)) return {};
      std::vector<Chain> smaller = cut(piece, depth + 1);
      if (smaller.empty()) smaller.push_back(std::move(piece));
      std::ranges::move(smaller, std::back_inserter(pieces));
      if (pieces.size() > kMaxPieces) return {};
    }
    return pieces;
  }

  static std::vector<Chain> paired(std::vector<Chain> pieces) {
    std::vector<Chain> kernels;
    for (Chain& piece : pieces) {
      std::optional<Chain> both =
          kernels.empty() ? std::nullopt : side_by_side(kernels.back(), piece);
      if (both) {
        kernels.back() = std::move(*both);
      } else {
        kernels.push_back(std::move(piece));
      }
    }
    return kernels;
  }
};

}  // namespace

void fuse_cats(Work& work) { CatFusion(work).run(); }

}  // namespace pumice::graph
