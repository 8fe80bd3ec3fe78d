#include "gpu/cache/autotune_cache.h"

#include <future>

#include "ops/gemm/policy.h"
#include "ops/gemm/tuning/autotuner.h"
#include "ops/gemm/tuning/heuristic.h"
#include "ops/gemm/tuning/testbed.h"
#include "support.h"

namespace pumice::testing {
namespace {

using gpu::AutotuneCache;
using gpu::AutotuneKey;

class SharedAutotuneCache : public ::testing::Test {
 protected:
  ~SharedAutotuneCache() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / concat("pumice-autotune-", std::random_device()());
  const gpu::DiskCache disk_{folder_, 1 << 20};
};

TEST_F(SharedAutotuneCache, OutlivesItsProcessButNotItsDriver) {
  AutotuneCache(disk_, "driver 1").store(AutotuneKey("tiles").add(7), {-3, 1LL << 40});
  EXPECT_EQ(AutotuneCache(disk_, "driver 1").find(AutotuneKey("tiles").add(7)),
            AutotuneCache::Value({-3, 1LL << 40}));
  EXPECT_FALSE(AutotuneCache(disk_, "driver 1").find(AutotuneKey("tiles").add(8)));
  EXPECT_FALSE(AutotuneCache(disk_, "driver 2").find(AutotuneKey("tiles").add(7)));
}

TEST_F(SharedAutotuneCache, KeepsTheValuesOfTwoProcesses) {
  AutotuneCache first(disk_, "driver");
  AutotuneCache second(disk_, "driver");
  first.store(AutotuneKey("first"), {1});
  second.store(AutotuneKey("second"), {});
  const AutotuneCache later(disk_, "driver");
  EXPECT_EQ(later.find(AutotuneKey("first")), AutotuneCache::Value{1});
  EXPECT_EQ(later.find(AutotuneKey("second")), AutotuneCache::Value{});
}

ops::Gemm row_times_matrix() {
  const auto matrix = [](int64_t mn, int64_t k) {
    return ops::View::contiguous({}, DType::kFloat32, {1, mn, k});
  };
  return {{matrix(1, 72)}, {matrix(5, 72)}, 72, {matrix(1, 5)}};
}

TEST(Autotuner, KeepsItsChoiceForCallersThatDoNotTune) {
  gpu::Device& device = gpu::Device::get(0);
  std::optional<ops::GemmConfig> chosen;
  {
    const ops::GemmPolicyScope policy({.tunes = true});
    chosen = ops::find_gemm_config(device, row_times_matrix());
  }
  // Another thread has no recent choices of its own, so it must read the autotuning cache.
  EXPECT_EQ(
      std::async(std::launch::async, ops::find_gemm_config, std::ref(device), row_times_matrix())
          .get(),
      chosen);
  EXPECT_EQ(std::ranges::count(ops::list_gemm_configs(device, row_times_matrix()), chosen), 1);
}

// Planar images in 8x8 patches. A little padding changes no size, but rules out vector loads.
ops::Gemm patch_embedding(int64_t filters, int64_t padding) {
  const auto view = [](const ops::Dims& sizes) {
    return ops::View::contiguous({}, DType::kFloat16, sizes);
  };
  const ops::Im2col im2col{{8, 8}, {8, 8}, {padding, padding}, {1, 1}, {28, 28}};
  return {{view({1, filters, 192})},
          {view({1, 8, 3, 224, 224}), im2col},
          192,
          {view({1, filters, int64_t{8} * 28 * 28})}};
}

TEST(Autotuner, RemembersAChoiceOnlyForOperandsThatLoadAlike) {
  for (const char* limits : {"registers=64", "registers=128", ""}) {
    gpu::Device device(0, limits);
    for (const int64_t filters : {96, 192, 320, 768}) {
      ops::find_gemm_config(device, patch_embedding(filters, 0));
      const ops::Gemm padded = patch_embedding(filters, 2);
      const ops::GemmConfig config = ops::find_gemm_config(device, padded);
      EXPECT_EQ(std::ranges::count(ops::list_gemm_configs(device, padded), config), 1)
          << limits << ' ' << filters << ' ' << describe(config);
    }
  }
}

TEST(GemmTestbed, CatchesAWrongResult) {
  gpu::Device& device = gpu::Device::get(0);
  const ops::GemmTestbed testbed(device, row_times_matrix());
  const ops::GemmConfig config = ops::choose_gemm_config(device, testbed.gemm());
  EXPECT_TRUE(testbed.is_correct(config));
  ops::fill(device, testbed.gemm().b.view.narrowed(1, 4, 1), 1000);
  EXPECT_FALSE(testbed.is_correct(config));
}

}  // namespace
}  // namespace pumice::testing
