#include "gpu/cache/autotune_cache.h"

#include <future>

#include "ops/gemm/choice.h"
#include "ops/gemm/policy.h"
#include "ops/gemm/trial.h"
#include "ops/gemm/tuner.h"
#include "support.h"

namespace pumice::testing {
namespace {

using gpu::Findings;
using gpu::Question;

class SharedFindings : public ::testing::Test {
 protected:
  ~SharedFindings() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / concat("pumice-findings-", std::random_device()());
  const gpu::DiskCache disk_{folder_, 1 << 20};
};

TEST_F(SharedFindings, OutliveTheirFinderButNotItsDriver) {
  Findings(disk_, "driver 1").keep(Question("tiles").about(7), {-3, 1LL << 40});
  EXPECT_EQ(Findings(disk_, "driver 1").find(Question("tiles").about(7)),
            Findings::Answer({-3, 1LL << 40}));
  EXPECT_FALSE(Findings(disk_, "driver 1").find(Question("tiles").about(8)));
  EXPECT_FALSE(Findings(disk_, "driver 2").find(Question("tiles").about(7)));
}

TEST_F(SharedFindings, OfTwoProcessesAreBothKept) {
  Findings first(disk_, "driver");
  Findings second(disk_, "driver");
  first.keep(Question("first"), {1});
  second.keep(Question("second"), {});
  const Findings later(disk_, "driver");
  EXPECT_EQ(later.find(Question("first")), Findings::Answer{1});
  EXPECT_EQ(later.find(Question("second")), Findings::Answer{});
}

ops::Product row_times_matrix() {
  const auto matrix = [](int64_t lines, int64_t depth) {
    return ops::View::contiguous({}, DType::kFloat32, {1, lines, depth});
  };
  return {{matrix(1, 72)}, {matrix(5, 72)}, 72, {matrix(1, 5)}};
}

TEST(Tuner, KeepsItsChoiceForCallersThatDoNotTune) {
  gpu::Device& device = gpu::Device::get(0);
  std::optional<ops::Tiling> chosen;
  {
    const ops::MatrixPolicyScope policy({.tunes = true});
    chosen = ops::find_tiling(device, row_times_matrix());
  }
  // Another thread has no memory of recent products.
  EXPECT_EQ(
      std::async(std::launch::async, ops::find_tiling, std::ref(device), row_times_matrix()).get(),
      chosen);
  EXPECT_EQ(std::ranges::count(ops::list_tilings(device, row_times_matrix()), chosen), 1);
}

TEST(Trial, CatchesAWrongResult) {
  gpu::Device& device = gpu::Device::get(0);
  const ops::Trial trial(device, row_times_matrix());
  const ops::Tiling tiling = ops::choose_tiling(device, trial.product());
  EXPECT_TRUE(trial.is_right(tiling));
  ops::fill(device, trial.product().b.view.narrowed(1, 4, 1), 1000);
  EXPECT_FALSE(trial.is_right(tiling));
}

}  // namespace
}  // namespace pumice::testing
