#include <cmath>
#include <map>

#include "gpu/base/arithmetic.h"
#include "gpu/base/settings.h"
#include "support.h"

namespace pumice::testing {
namespace {

TEST(Allocator, LiveBuffersNeverOverlap) {
  gpu::Device device(0, "");
  std::mt19937 random(2);
  std::map<gpu::Pointer, std::pair<gpu::Buffer, int64_t>> live;
  for (int step = 0; step < 600; ++step) {
    if (!live.empty() && random() % 3 == 0) {
      live.erase(std::next(live.begin(), static_cast<int>(random() % live.size())));
      continue;
    }
    const auto bytes = static_cast<int64_t>(1 + random() % (random() % 16 == 0 ? 3 * kMiB : 5000));
    gpu::Buffer buffer = device.memory().allocate(bytes);
    const gpu::Pointer begin = buffer.pointer();
    ASSERT_EQ(begin.offset() % gpu::Allocator::kAlignment, 0);
    const auto next = live.lower_bound(begin);
    ASSERT_TRUE(next == live.end() || begin + bytes <= next->first);
    ASSERT_TRUE(next == live.begin() ||
                std::prev(next)->first + std::prev(next)->second.second <= begin);
    live.emplace(begin, std::pair(std::move(buffer), bytes));
  }
  EXPECT_EQ(device.memory().stats().buffers.current, live.size());
  live.clear();
  device.memory().release_cache();
  EXPECT_EQ(device.memory().stats().block_bytes.current, 0);
}

TEST(Allocator, ReusesFreedMemoryAtOnce) {
  gpu::Device device(0, "");
  const gpu::Pointer first = device.memory().allocate(5 * kMiB).pointer();
  EXPECT_EQ(device.memory().allocate(5 * kMiB).pointer(), first);
  EXPECT_EQ(device.memory().stats().blocks.added, 1);
}

TEST(Allocator, ReleasesItsCacheBeforeGivingUp) {
  gpu::Device device(0, concat("memory_bytes=", 64 * kMiB));
  device.memory().allocate(40 * kMiB);
  const gpu::Buffer held = device.memory().allocate(50 * kMiB);
  EXPECT_EQ(device.memory().stats().retries, 1);
  EXPECT_CONTAINS(message_of<OutOfMemory>([&] { device.memory().allocate(20 * kMiB); }),
                  "Tried to allocate 20.0 MiB");
  EXPECT_TRUE(device.memory().allocate(10 * kMiB).pointer().is_valid());
}

TEST(Allocator, PoisonsFreshMemoryWhenChecking) {
  if (!gpu::settings().check) GTEST_SKIP() << "needs PUMICE_CHECK=1";
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    EXPECT_TRUE(std::isnan(TestTensor(gpu::Device::get(0), dtype, {3}).values().back()));
  }
}

TEST(Pointer, FaultsOnTheHost) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto* address = reinterpret_cast<const volatile char*>(gpu::Pointer::to_block(1).bits());
  EXPECT_DEATH(static_cast<void>(*address), "");
}

}  // namespace
}  // namespace pumice::testing
