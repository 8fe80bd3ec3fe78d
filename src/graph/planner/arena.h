// Memory planning: lays temporaries out in one buffer, where those that are never alive together
// may overlap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pumice::graph {

struct Lifetime {
  int64_t bytes;
  int first;
  int last;  // included
};

struct Arena {
  std::vector<int64_t> offsets;  // one for each lifetime
  int64_t bytes = 0;
};

Arena lay_out(std::span<const Lifetime> lifetimes, int64_t alignment);

// The most bytes that are alive at once, which no layout can beat.
int64_t largest_live_set(std::span<const Lifetime> lifetimes);

}  // namespace pumice::graph
