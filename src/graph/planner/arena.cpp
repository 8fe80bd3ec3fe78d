#include "graph/planner/arena.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "gpu/base/arithmetic.h"

namespace pumice::graph {

// The largest go first, each at the lowest offset that is free for all its life.
Arena lay_out(std::span<const Lifetime> lifetimes, int64_t alignment) {
  std::vector<size_t> by_size(lifetimes.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater(), [&](size_t i) { return lifetimes[i].bytes; });

  Arena arena{.offsets = std::vector<int64_t>(lifetimes.size())};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (size_t placed = 0; placed < by_size.size(); ++placed) {
    const Lifetime& own = lifetimes[by_size[placed]];
    taken.clear();
    for (const size_t other : std::span(by_size).first(placed)) {
      if (lifetimes[other].last < own.first || own.last < lifetimes[other].first) continue;
      taken.emplace_back(arena.offsets[other], arena.offsets[other] + lifetimes[other].bytes);
    }
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (offset + own.bytes <= begin) break;
      offset = std::max(offset, round_up(end, alignment));
    }
    arena.offsets[by_size[placed]] = offset;
    arena.bytes = std::max(arena.bytes, offset + own.bytes);
  }
  return arena;
}

int64_t largest_live_set(std::span<const Lifetime> lifetimes) {
  std::map<int, int64_t> changes;
  for (const Lifetime& lifetime : lifetimes) {
    changes[lifetime.first] += lifetime.bytes;
    changes[lifetime.last + 1] -= lifetime.bytes;
  }
  int64_t alive = 0;
  int64_t peak = 0;
  for (const auto& [moment, change] : changes) peak = std::max(peak, alive += change);
  return peak;
}

}  // namespace pumice::graph
