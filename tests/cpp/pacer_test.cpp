#include "gpu/stream/pacer.h"

#include <algorithm>
#include <numeric>

#include "gpu/base/arithmetic.h"
#include "gpu/compiler/shader_sources.h"
#include "gpu/launch/graph_capture.h"
#include "simulator/controls.h"
#include "support.h"

namespace pumice::testing {
namespace {

using namespace std::chrono_literals;
using gpu::Pacer;
using Seconds = std::chrono::duration<double>;

// A pacer only compares pipelines.
const auto* const kKernel = reinterpret_cast<const gpu::vulkan::Pipeline*>(&kKiB);
const auto* const kOtherKernel = reinterpret_cast<const gpu::vulkan::Pipeline*>(&kMiB);

constexpr int64_t kGigaflop = 32 * kMiB;

// Runs an endless grid with the queue full. Returns each submit's length.
std::vector<Seconds> run_on_model(Pacer& pacer, double gigaflops_per_second, int64_t work) {
  constexpr size_t kInFlight = 32;
  std::vector<Seconds> lengths;
  std::vector<Pacer::Work> works;
  std::vector<Pacer::Time> submits;
  Pacer::Time now;
  for (size_t i = 0; i < 1000; ++i) {
    if (i >= kInFlight) {
      const size_t oldest = i - kInFlight;
      now += std::chrono::duration_cast<Pacer::Time::duration>(lengths[oldest]);
      pacer.learn({&works[oldest], 1}, submits[oldest], now);
    }
    works.push_back({kKernel, pacer.groups_per_submit({kKernel, work}) * work});
    submits.push_back(now);
    lengths.emplace_back(static_cast<double>(works[i].amount) / kGigaflop / gigaflops_per_second);
  }
  return lengths;
}

TEST(Pacer, KeepsSubmitsShortOnAnyDeviceOfUnknownSize) {
  for (const double rate : {50.0, 400.0, 3000.0, 14000.0}) {
    Pacer pacer(32, /*is_a_guess=*/true);
    const std::vector<Seconds> lengths = run_on_model(pacer, rate, kGigaflop);
    EXPECT_LE(std::ranges::max(lengths), Pacer::kSubmitTime) << rate;
    EXPECT_GE(lengths.back(), Pacer::kSubmitTime / 2) << rate;
  }
}

TEST(Pacer, LearnsEachKernelApart) {
  Pacer pacer(32, /*is_a_guess=*/true);
  const int64_t groups = pacer.groups_per_submit({kOtherKernel, kMiB});
  const double load = pacer.load_of({kOtherKernel, kGigaflop});
  run_on_model(pacer, 14000, kMiB);
  EXPECT_GT(pacer.groups_per_submit({kKernel, kMiB}), groups);
  EXPECT_LT(pacer.load_of({kKernel, kGigaflop}), load);
  EXPECT_EQ(pacer.groups_per_submit({kOtherKernel, kMiB}), groups);
  EXPECT_EQ(pacer.load_of({kOtherKernel, kGigaflop}), load);
}

TEST(Pacer, FillsADeviceOfKnownSizeFromTheStart) {
  const Pacer pacer(132, /*is_a_guess=*/false);
  EXPECT_EQ(pacer.groups_per_submit({kKernel, kMiB}), 132 * 64);
  EXPECT_EQ(pacer.groups_per_submit({kKernel, 1000 * kGigaflop}), 132);
}

// Adds its index to each element, and claims that each workgroup costs a teraflop.
void launch_costly(gpu::Device& device, const ops::View& array, int64_t groups) {
  gpu::Launch(device, "add_index.comp")
      .threads(1)
      .update("array", array)
      .arithmetic(groups * 1'000'000'000'000)
      .run_groups(groups);
}

TEST(Pacer, DividesACostlyGridAmongSubmitsInALaunchAndInAReplay) {
  gpu::add_shader({"add_index.comp", R"(
    void main() { store(array, group_index(), load(array, group_index()) + group_index()); })"});
  constexpr int64_t kGroups = 9;
  std::vector<float> expected(kGroups);
  std::iota(expected.begin(), expected.end(), 0.0F);
  for (const bool replays : {false, true}) {
    gpu::Device device(0, "compute_units=2");
    if (!simulator_is_active()) GTEST_SKIP() << "the simulator's layer is not loaded";
    const TestTensor array(device, DType::kFloat32, {kGroups}, std::vector<float>(kGroups));
    device.stream().synchronize();
    const int64_t submits = simulator_count_calls("vkQueueSubmit");
    if (replays) {
      gpu::Tape tape;
      {
        gpu::GraphCapture capture;
        launch_costly(device, ops::Scratch(device, DType::kFloat32, {kGroups}).view(), kGroups);
        const auto launches = capture.take_launches();
        launches[0]->compile();
        launches[0]->append_to(tape, std::vector<gpu::CapturedLaunch::Place>{{0}}, false);
      }
      device.stream().replay(tape, std::array{device.address_of(gpu::Array(array.view()).range)},
                             {});
    } else {
      launch_costly(device, array.view(), kGroups);
    }
    device.stream().synchronize();
    // The rest may go in one, once the first part has proved to be quick.
    EXPECT_GE(simulator_count_calls("vkQueueSubmit") - submits, 2);
    EXPECT_EQ(array.values(), expected);
  }
}

}  // namespace
}  // namespace pumice::testing
