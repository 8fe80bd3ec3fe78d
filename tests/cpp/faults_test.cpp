// Vulkan calls fail, through tests/simulator.
#include <thread>

#include "gpu/base/settings.h"
#include "gpu/device/quirks.h"
#include "pumice/pumice.h"
#include "simulator/controls.h"
#include "support.h"

namespace pumice::testing {
namespace {

constexpr int64_t kForEver = INT64_MAX;

class Faults : public ::testing::Test {
 protected:
  void SetUp() override {
    gpu::Device::get(0).stream().synchronize();
    if (!simulator_is_active()) GTEST_SKIP() << "the simulator's layer is not loaded";
    if (gpu::settings().validate) GTEST_SKIP() << "validation takes a failed submit for a real one";
  }
  void TearDown() override { simulator_heal(); }
};

// Takes device memory, staging memory, a kernel and timestamps.
void expect_work(gpu::Device& device) {
  const std::vector<float> numbers = whole_numbers(100, 1);
  std::vector<float> found;
  device.stream().log_of(
      [&] { found = TestTensor(device, DType::kInt32, {100}, numbers).values(); });
  EXPECT_EQ(found, numbers);
}

// Runs `work` with its first call failing, then its second, and so on. Returns how many there are.
template <class Work, class Afterwards>
int64_t fail_each_call(int64_t failures, Work work, Afterwards afterwards) {
  for (int64_t spared = 0;; ++spared) {
    simulator_exhaust_memory(spared, failures);
    const std::string message = message_of<OutOfMemory>(work);
    const bool has_failed = simulator_heal() > 0;
    EXPECT_TRUE(has_failed || message.empty()) << message;
    afterwards();
    if (!has_failed) return spared;
  }
}

TEST_F(Faults, ADeviceOutlivesEveryFailedAllocationAndLeaksNothing) {
  const int64_t before = simulator_live_allocations();
  for (const int64_t failures : {int64_t{1}, kForEver}) {
    std::optional<gpu::Device> device;
    const auto work = [&] { expect_work(device.emplace(0, "")); };
    const auto afterwards = [&] {
      if (device) expect_work(*device);
      device.reset();
      EXPECT_EQ(simulator_live_allocations(), before);
    };
    EXPECT_GT(fail_each_call(failures, work, afterwards), 30);
  }
}

TEST_F(Faults, AModelLoadsAndRunsOrElseThrows) {
  const auto run = [] {
    const Device device;
    const Model model(device, ARCHIVES "/set1/model.pt2");
    std::vector<Tensor> inputs;
    for (TensorInfo input : model.signature().inputs) {
      std::ranges::replace(input.shape, -1, 2);
      const int64_t bytes = ops::Dims(input.shape).product() * bytes_of(input.dtype);
      inputs.emplace_back(device, input.dtype, input.shape, std::vector<std::byte>(bytes));
    }
    const Tensor output = model.run(inputs).front();
    std::vector<std::byte> result(output.bytes());
    output.read(result);
    return result;
  };
  const std::vector<std::byte> expected = run();
  const auto work = [&] { EXPECT_EQ(run(), expected); };
  const auto afterwards = [&] {
    work();
    gpu::Device::get(0).memory().release_cache();
    gpu::Device::get(0).host_memory().release_cache();
  };
  EXPECT_GT(fail_each_call(kForEver, work, afterwards), 5);
}

TEST_F(Faults, ALostDeviceThrowsAtEveryLaterWait) {
  for (const char* function :
       {"vkQueueSubmit", "vkGetSemaphoreCounterValue", "vkGetQueryPoolResults"}) {
    gpu::Device device(0, "");
    expect_work(device);
    simulator_lose_devices_at(function);
    EXPECT_CONTAINS(message_of([&] { expect_work(device); }), "the device was lost");
    simulator_heal();
    EXPECT_CONTAINS(message_of([&] { device.stream().synchronize(); }), "the device was lost");
  }
}

TEST_F(Faults, AResetIsNeverReadAsSuccess) {
  using namespace std::chrono_literals;
  for (const char* function : {"vkWaitSemaphores", "vkQueueSubmit"}) {
    for (const bool polls : {false, true}) {
      gpu::Device device(0, "");
      const TestTensor array(device, DType::kFloat32, {16});
      const int64_t submits = simulator_count_calls("vkQueueSubmit");
      ops::fill(device, array.view(), 1);
      gpu::Stream& stream = device.stream();
      while (simulator_count_calls("vkQueueSubmit") == submits) std::this_thread::sleep_for(1ms);
      std::this_thread::sleep_for(250ms);  // the watchdog's patience
      simulator_reset_devices(function);
      const auto look = [&] {
        while (polls && stream.finished() < stream.last()) std::this_thread::sleep_for(1ms);
        if (!polls) stream.synchronize();
      };
      EXPECT_CONTAINS(message_of(look), "the device was lost") << function << polls;
      simulator_heal();
    }
  }
}

TEST_F(Faults, TimestampsKeepToMetalsLimits) {
  const int64_t pools = simulator_count_calls("vkCreateQueryPool");
  gpu::Device device(0, "");
  const TestTensor array(device, DType::kFloat32, {2}, {1, 2});
  array.values();
  EXPECT_EQ(simulator_count_calls("vkCreateQueryPool"), pools);
  const int64_t submits = simulator_count_calls("vkQueueSubmit");
  constexpr int kFills = 200;
  device.stream().log_of([&] {
    for (int i = 0; i < kFills; ++i) ops::fill(device, array.view(), i);
  });
  EXPECT_EQ(simulator_count_calls("vkCreateQueryPool"), pools + 1);
  if (device.quirks().defers_timestamps) {
    EXPECT_GE(simulator_count_calls("vkQueueSubmit") - submits, 2 * kFills);
  }
}

TEST_F(Faults, ADeviceClosesWithWorkQueuedWhateverFails) {
  const int64_t before = simulator_live_allocations();
  for (const std::string_view function :
       {"vkQueueSubmit", "vkWaitSemaphores", "vkDeviceWaitIdle", ""}) {
    for (const bool is_compiled : {false, true}) {
      bool is_reached = true;
      {
        gpu::Device device(0, "");
        // A GPU is polled first, and may finish before anything sleeps on it.
        is_reached = function != "vkWaitSemaphores" || is_software(device);
        const TestTensor array(device, DType::kFloat32, {1 << 20});
        if (is_compiled) {
          ops::fill(device, array.view(), 1);
          device.stream().synchronize();
        }
        function.empty() ? simulator_exhaust_memory(0, kForEver)
                         : simulator_lose_devices_at(std::string(function).c_str());
        // A second call throws if the kernel has meanwhile failed to compile.
        const int fills = is_compiled ? 20 : 1;
        for (int i = 0; i < fills; ++i) ops::fill(device, array.view(), i);
      }
      EXPECT_GE(simulator_heal(), is_reached ? 1 : 0) << function << is_compiled;
      EXPECT_EQ(simulator_live_allocations(), before);
    }
  }
}

}  // namespace
}  // namespace pumice::testing
