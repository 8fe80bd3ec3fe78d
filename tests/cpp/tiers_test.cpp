// The first-use check's verdicts on speed, from real timings of work that a test slows down.
#include "gpu/device/tier_verdict.h"
#include "ops/self_test/driver_self_test.h"
#include "ops/self_test/tier_timing.h"
#include "support.h"

namespace pumice::testing {
namespace {

using gpu::Tier;
using enum gpu::TierVerdict::Kind;

constexpr Tier kTier = Tier::kSubgroups;

// How many of the self-test's next runs with the tier are slow, and how many runs there have been.
int slow_runs = 0;
int runs = 0;

// Without the tier it always does 8 copies. With it, it does 64 or 1.
class TimedCopies final : public gpu::SelfTest {
 public:
  explicit TimedCopies(gpu::Device& device) : device_(device) {}

  Result result() override { return {}; }

  double seconds() override {
    ++runs;
    const int copies = !device_.has(kTier) ? 8 : slow_runs-- > 0 ? 64 : 1;
    const ops::Scratch from(device_, DType::kFloat32, {1 << 16});
    const ops::Scratch to(device_, DType::kInt32, {1 << 16});
    ops::fill(device_, from.view(), 1);
    return ops::seconds_of(device_, [&] {
      for (int i = 0; i < copies; ++i) ops::copy(device_, from.view(), to.view());
    });
  }

 private:
  gpu::Device& device_;
};

std::unique_ptr<gpu::SelfTest> timed_copies(gpu::Device& device, Tier /*tier*/) {
  return std::make_unique<TimedCopies>(device);
}

std::unique_ptr<gpu::SelfTest> untimed(gpu::Device& /*device*/, Tier /*tier*/) {
  struct Untimed final : gpu::SelfTest {
    Result result() override { return {}; }
    double seconds() override { return 0; }
  };
  return std::make_unique<Untimed>();
}

class TierSpeed : public ::testing::Test {
 protected:
  ~TierSpeed() override {
    gpu::set_self_test(ops::start_driver_self_test);
    std::filesystem::remove_all(folder_);
  }

  void SetUp() override {
    if (!offered_.subgroups || !offered_.timestamps) GTEST_SKIP() << "there is nothing to time";
  }

  // Checks the tier as a new process would.
  bool is_kept(gpu::StartSelfTest self_test) {
    gpu::set_self_test(self_test);
    gpu::Capabilities capabilities = offered_;
    gpu::AutotuneCache cache({folder_, 1 << 20}, "driver");
    const bool passes = gpu::TierChecks(0, capabilities, cache).passes(kTier);
    EXPECT_EQ(capabilities.subgroups, passes);
    verdict_ = gpu::find_verdict(cache, kTier).value();
    return passes;
  }

  const gpu::Capabilities offered_ = gpu::device_list().devices[0].capabilities;
  const std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / concat("pumice-tiers-", std::random_device()());
  gpu::TierVerdict verdict_;
};

TEST_F(TierSpeed, ASlowerTierIsDroppedAndRemembered) {
  slow_runs = 100;
  EXPECT_FALSE(is_kept(timed_copies));
  runs = 0;
  EXPECT_FALSE(is_kept(timed_copies));
  EXPECT_EQ(runs, 0);
  EXPECT_EQ(verdict_.kind, kSlower);
  EXPECT_TRUE(verdict_.reason.ends_with("times as long as the general kernels")) << verdict_.reason;
}

TEST_F(TierSpeed, ATierThatIsSlowOnlyForAWhileIsKept) {
  slow_runs = 3;
  EXPECT_TRUE(is_kept(timed_copies));
  EXPECT_EQ(verdict_.kind, kKept);
}

TEST_F(TierSpeed, ATierThatCannotBeTimedIsKept) { EXPECT_TRUE(is_kept(untimed)); }

TEST_F(TierSpeed, OnlyARealGpuIsTimed) {
  gpu::Device device(0, "");
  EXPECT_EQ(ops::start_driver_self_test(device, kTier)->seconds() > 0, !is_software(device));
}

TEST_F(TierSpeed, EveryTierHasAWorkload) {
  gpu::Device device(0, "compute_units=1");
  for (const gpu::TierFeature& feature : gpu::kTiers) {
    EXPECT_GT(ops::seconds_of(device, ops::prepare_tier_workload(device, feature.tier)), 0)
        << feature.name;
  }
}

}  // namespace
}  // namespace pumice::testing
