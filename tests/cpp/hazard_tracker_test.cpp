#include "gpu/stream/hazard_tracker.h"

#include <gtest/gtest.h>

#include <random>

namespace pumice::gpu {
namespace {

constexpr Pointer kBase = Pointer::to_block(3);

bool record(HazardTracker& tracker, std::initializer_list<Access> accesses) {
  return tracker.record(std::span(accesses.begin(), accesses.size()));
}

bool conflict(const Access& first, const Access& second) {
  const Pointer begin = std::max(first.range.begin, second.range.begin);
  const Pointer end =
      std::min(first.range.begin + first.range.bytes, second.range.begin + second.range.bytes);
  return begin < end && (first.writes || second.writes);
}

TEST(HazardTracker, ReadsShareAndNeighboursDoNotConflict) {
  HazardTracker tracker;
  EXPECT_FALSE(record(tracker, {{{kBase, 16}, false}, {{kBase + 16, 16}, true}}));
  EXPECT_FALSE(record(tracker, {{{kBase, 16}, false}, {{kBase + 32, 16}, true}}));
  EXPECT_TRUE(record(tracker, {{{kBase + 47, 1}, false}}));
}

TEST(HazardTracker, AgreesWithBruteForce) {
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  HazardTracker tracker;
  std::vector<Access> since_barrier;
  int barriers = 0;
  for (int step = 0; step < 50000; ++step) {
    std::vector<Access> command(1 + below(3));
    for (Access& access : command) {
      access = {{Pointer::to_block(below(2)) + below(600), below(12)}, below(4) == 0};
    }
    bool expected = false;
    for (const Access& earlier : since_barrier) {
      for (const Access& access : command) expected |= conflict(earlier, access);
    }
    ASSERT_EQ(tracker.record(command), expected) << "at step " << step;
    if (expected) since_barrier.clear();
    since_barrier.insert(since_barrier.end(), command.begin(), command.end());
    barriers += expected ? 1 : 0;
  }
  EXPECT_GT(barriers, 1000);
}

TEST(HazardTracker, TakesABarrierRatherThanGrowWithoutBound) {
  HazardTracker tracker;
  for (size_t i = 0; i < HazardTracker::kMaxRanges; ++i) {
    ASSERT_FALSE(record(tracker, {{{kBase + static_cast<int64_t>(2 * i), 1}, true}}));
  }
  EXPECT_TRUE(record(tracker, {{{Pointer::to_block(4), 1}, true}}));
}

}  // namespace
}  // namespace pumice::gpu
