#include "gpu/memory/watch.h"

#include <list>

#include "gpu/base/arithmetic.h"
#include "support.h"

namespace pumice::testing {
namespace {

using gpu::Range;
using gpu::Watch;

void attach(gpu::Device& device, Watch& watch, int64_t bytes) {
  auto buffers = std::make_shared<std::vector<gpu::Buffer>>();
  buffers->push_back(device.memory().allocate(bytes));
  watch.attach(std::move(buffers), bytes);
}

TEST(Watch, AgreesWithBruteForce) {
  gpu::Device device(0, "");
  const gpu::Buffer memory = device.memory().allocate(4096);
  std::mt19937 random(1);
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  const auto any_range = [&] {
    return Range{memory.pointer() + below(3000), below(40) * below(9)};
  };
  std::list<std::pair<std::vector<Range>, std::unique_ptr<Watch>>> watches;
  int changes = 0;
  for (int step = 0; step < 5000; ++step) {
    const std::vector ranges{any_range(), any_range()};
    watches.emplace_back(ranges, std::make_unique<Watch>(device.memory(), ranges));
    if (below(8) == 0) watches.pop_front();
    const gpu::Access access{any_range(), below(2) == 0};
    Watch::note_writes({&access, 1});
    for (const auto& [watched, watch] : watches) {
      const auto is_hit = [&](Range one) { return access.writes && one.overlaps(access.range); };
      ASSERT_EQ(watch->has_changed(), std::ranges::any_of(watched, is_hit));
    }
    changes += static_cast<int>(
        std::erase_if(watches, [](const auto& one) { return one.second->has_changed(); }));
  }
  EXPECT_GT(changes, 1000);
}

TEST(Watch, SeesEveryKindOfWriteAndNoRead) {
  for (const char* limits : {"", "unified_memory=0"}) {
    gpu::Device device(0, limits);
    const TestTensor other(device, DType::kFloat32, {8}, whole_numbers(8, 1));
    std::optional<TestTensor> weight(std::in_place, device, DType::kFloat32, ops::Dims{8});
    const Range range = gpu::Array(weight->view()).range;
    const std::vector<float> values(8);
    const std::vector<std::function<void()>> changes{
        [&] { gpu::upload(device, values.data(), range); },
        [&] { ops::copy(device, other.view(), weight->view()); },
        [&] { device.stream().copy({other.view().data, 4}, range.begin + 28); },
        [&] { device.stream().fill(range, 0); }, [&] { weight.reset(); }};
    for (const auto& change : changes) {
      Watch watch(device.memory(), {&range, 1});
      attach(device, watch, 512);
      weight->values();
      EXPECT_TRUE(watch.use());
      change();
      EXPECT_TRUE(watch.has_changed());
      EXPECT_FALSE(watch.use());
    }
    EXPECT_EQ(device.memory().stats().buffers.current, 1);
  }
}

TEST(Watch, GivesItsBuffersToAnAllocationThatWouldFail) {
  gpu::Device device(0, concat("memory_bytes=", 16 * kMiB));
  const gpu::Buffer weight = device.memory().allocate(2 * kMiB);
  const Range range{weight.pointer(), 2 * kMiB};
  Watch watch(device.memory(), {&range, 1});
  attach(device, watch, 8 * kMiB);  // in the weight's block
  EXPECT_TRUE(device.memory().allocate(12 * kMiB).pointer().is_valid());
  EXPECT_FALSE(watch.use());
  EXPECT_FALSE(watch.has_changed());
}

}  // namespace
}  // namespace pumice::testing
