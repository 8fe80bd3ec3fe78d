#include <chrono>
#include <numeric>
#include <thread>

#include "gpu/base/arithmetic.h"
#include "support.h"

namespace pumice::testing {
namespace {

using gpu::Device;

// Random additions between overlapping slices of one array: every kind of hazard, across submits.
// The host does the same sums, which wrap round in the same way.
void expect_stream_order(Device& device, unsigned seed) {
  constexpr int64_t kSlice = 4096;
  constexpr int64_t kSlices = 12;
  static const ops::ElementwiseOp& add = ops::elementwise_op("add");
  std::vector<uint32_t> expected(kSlice * kSlices);
  std::iota(expected.begin(), expected.end(), seed);
  const ops::Scratch array(device, DType::kInt32, {kSlice * kSlices});
  const gpu::Range whole = gpu::Array(array.view()).range;
  gpu::upload(device, expected.data(), whole);

  std::mt19937 random(seed);
  const auto any_start = [&] {
    return static_cast<int64_t>(random() % (2 * kSlices - 1)) * kSlice / 2;
  };
  for (int step = 0; step < 1500; ++step) {
    const int64_t from = any_start();
    const int64_t to = any_start();
    if (std::abs(from - to) < kSlice) continue;
    const ops::View source = array.view().narrowed(0, from, kSlice);
    const ops::View target = array.view().narrowed(0, to, kSlice);
    ops::elementwise(device, add, DType::kInt32, {target, source, Scalar(3)}, target);
    for (int64_t i = 0; i < kSlice; ++i) expected[to + i] += 3 * expected[from + i];
  }
  std::vector<uint32_t> actual(expected.size());
  gpu::download(device, whole, actual.data());
  EXPECT_TRUE(actual == expected);
}

TEST(Stream, GivesTheSameResultWithFewBarriersAsWithOneAfterEachDispatch) {
  for (const char* limits : {"", "overlap=0", "groups=1,push_constant_bytes=16"}) {
    Device device(0, limits);
    expect_stream_order(device, 1);
  }
}

TEST(Stream, ServesEightThreads) {
  std::array<std::thread, 8> threads;
  for (unsigned seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::thread([seed] { expect_stream_order(Device::get(0), seed); });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Stream, SubmitsWithoutBeingAsked) {
  using namespace std::chrono_literals;
  Device& device = Device::get(0);
  // The second round finds the submitting thread asleep.
  for (const auto pause : {0ms, 100ms}) {
    std::this_thread::sleep_for(pause);
    const TestTensor array(device, DType::kFloat32, {16});
    ops::fill(device, array.view(), 1);
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    while (device.stream().finished() < device.stream().last()) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline);
      std::this_thread::sleep_for(1ms);
    }
  }
}

TEST(Stream, LogsEachKernelInOrder) {
  Device& device = Device::get(0);
  const TestTensor array(device, DType::kFloat16, {64, 64});
  const size_t opened_at = device.stream().open_log();
  constexpr int kFills = 300;  // more than one submit's timestamps
  for (int i = 0; i < kFills; ++i) ops::fill(device, array.view(), i);
  const std::vector<gpu::LogEntry> log = device.stream().close_log(opened_at);
  ASSERT_EQ(log.size(), kFills);
  EXPECT_EQ(log.back().name, "fill<float16>");
  EXPECT_TRUE(std::ranges::is_sorted(log, {}, &gpu::LogEntry::start_microseconds));
  EXPECT_GT(log.back().start_microseconds, 0);
}

TEST(Transfer, RefusesARangePastItsBlockAndCarriesOn) {
  Device device(0, "");
  const TestTensor array(device, DType::kFloat32, {2}, {1, 2});
  const gpu::Buffer large = device.memory().allocate(8 * kMiB);
  const auto copy = [&] { device.stream().copy({array.view().data, 8 * kMiB}, large.pointer()); };
  EXPECT_CONTAINS(message_of(copy), "past the end");
  EXPECT_EQ(array.values(), (std::vector<float>{1, 2}));
}

TEST(Transfer, RoundTripsThroughStagingAndPinnedMemory) {
  Device& device = Device::get(0);
  const int64_t bytes = 41 * kMiB + 3;
  std::vector<std::byte> sent(bytes);
  std::ranges::generate(sent, [i = 0U]() mutable { return static_cast<std::byte>(++i % 251); });
  const gpu::Buffer array = device.memory().allocate(bytes + 1);
  const gpu::Range range{array.pointer() + 1, bytes};
  gpu::upload(device, sent.data(), range);

  std::vector<std::byte> staged(bytes);
  gpu::download(device, range, staged.data());
  EXPECT_TRUE(staged == sent);

  const gpu::Buffer pinned = device.host_memory().allocate(bytes);
  gpu::download(device, range, pinned.mapped(), gpu::Wait::kIfPageable);
  device.stream().synchronize();
  EXPECT_TRUE(std::equal(sent.begin(), sent.end(), pinned.mapped()));
}

}  // namespace
}  // namespace pumice::testing
