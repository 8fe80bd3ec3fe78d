// Kernels compile on other threads, and never while the GPU runs.
#include "gpu/stream/compile_queue.h"

#include <latch>
#include <thread>

#include "gpu/compiler/shader_sources.h"
#include "support.h"

namespace pumice::testing {
namespace {

using namespace std::chrono_literals;
using gpu::Compilation;

TEST(CompileQueue, CompilesSeveralAtOnceAndEachOnlyOnce) {
  if (std::thread::hardware_concurrency() < 2) GTEST_SKIP() << "there is only one core";
  std::latch together(2);
  std::atomic<int> runs = 0;
  const auto meet = [&] {
    ++runs;
    together.arrive_and_wait();
  };
  Compilation first(meet);
  Compilation second(meet);
  gpu::CompileQueue queue([] {});
  for (Compilation* each : {&first, &second, &first}) queue.add(*each);
  ASSERT_TRUE(queue.wait_until_idle(gpu::Deadline::clock::now() + 60s));
  first.finish();
  EXPECT_TRUE(first.has_succeeded() && second.has_succeeded());
  EXPECT_EQ(runs, 2);
}

TEST(CompileQueue, OnlyRunningOutOfMemoryEarnsAnotherTry) {
  int runs = 0;
  Compilation compilation([&] { ++runs == 1 ? fail<OutOfMemory>("full") : fail("wrong"); });
  EXPECT_EQ(message_of<OutOfMemory>([&] { compilation.finish(); }), "full");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(message_of([&] { compilation.finish(); }), "wrong");
  EXPECT_EQ(runs, 2);
}

TEST(CompileQueue, NothingIsSubmittedUntilItIsIdle) {
  std::latch may_end(1);
  Compilation slow([&] { may_end.wait(); });
  gpu::Device device(0, "");
  const TestTensor array(device, DType::kFloat32, {2}, {1, 2});
  array.values();
  gpu::Stream& stream = device.stream();
  const gpu::Ticket before = stream.last();
  stream.compile_ahead(slow);
  ops::fill(device, array.view(), 3);
  std::this_thread::sleep_for(200ms);
  EXPECT_EQ(stream.finished(), before);
  may_end.count_down();
  EXPECT_EQ(array.values(), std::vector<float>(2, 3));
}

TEST(CompileQueue, ACompilerWaitsForSubmittedWork) {
  gpu::Device device(0, "");
  gpu::Stream& stream = device.stream();
  const TestTensor array(device, DType::kFloat32, {1 << 24});
  ops::fill(device, array.view(), 0);
  stream.synchronize();
  ops::fill(device, array.view(), 1);
  const gpu::Ticket first = stream.last();
  for (int i = 0; i < 8; ++i) ops::fill(device, array.view(), i);
  while (stream.finished() < first) std::this_thread::yield();
  std::promise<bool> saw_progress;
  Compilation watcher([&] {
    const gpu::Ticket before = stream.finished();
    std::this_thread::sleep_for(200ms);
    saw_progress.set_value(stream.finished() != before);
  });
  stream.compile_ahead(watcher);
  EXPECT_FALSE(saw_progress.get_future().get());
  stream.synchronize();
}

TEST(CompileQueue, AKernelThatFindsNoMemoryDoesNotStopTheStreamForEver) {
  gpu::Device device(0, "");
  gpu::Stream& stream = device.stream();
  const gpu::Kernel& kernel =
      device.kernels().get({.options = {.shader = "ops/self_test/peak_bandwidth.comp"}}).kernel;
  Compilation starved([] { fail<OutOfMemory>("full"); });
  stream.dispatch({kernel.pipeline.get(), "starved", 1, 1, {}, {}, false, &starved});
  EXPECT_EQ(message_of<OutOfMemory>([&] { stream.synchronize(); }), "full");
  while (stream.finished() < stream.last()) std::this_thread::sleep_for(10ms);
  device.memory().release_cache();
  EXPECT_CONTAINS(message_of([&] { stream.synchronize(); }), "starved did not run: there was no");
  stream.synchronize();
}

TEST(CompileQueue, AKernelThatFailsIsReportedAndCostsNoOtherWork) {
  gpu::add_shader({"broken.comp", "void main() { store(dst, 0, nonsense); }"});
  gpu::Device device(0, "");
  const TestTensor array(device, DType::kFloat32, {2}, {1, 2});
  const auto launch = [&] {
    gpu::Launch(device, "broken.comp").write("dst", array.view()).run_threads(1);
  };
  launch();
  const TestTensor other(device, DType::kInt32, {2}, {3, 4});
  const std::string message = message_of([&] { device.stream().synchronize(); });
  EXPECT_CONTAINS(message, "broken<float32> did not run");
  EXPECT_CONTAINS(message, "nonsense");
  EXPECT_EQ(other.values(), std::vector<float>({3, 4}));
  EXPECT_CONTAINS(message_of(launch), "nonsense");
}

}  // namespace
}  // namespace pumice::testing
