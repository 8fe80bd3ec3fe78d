// Checks every GEMM config that the autotuner may choose against the FMA kernel.
#include <cstdlib>

#include "gpu/compiler/parallel.h"
#include "gpu/device/budget.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/tuning/footprint.h"
#include "ops/gemm/tuning/heuristic.h"
#include "ops/gemm/tuning/testbed.h"
#include "ops/gemm/tuning/tile_table.h"
#include "ops/random/random.h"
#include "support.h"

namespace pumice::testing {
namespace {

using ops::Gemm;
using ops::GemmConfig;
using ops::View;

constexpr int kRepeats = 50;

// A software device needs seconds to compile each kernel, so each problem takes a few in turn.
constexpr size_t kConfigsInSoftware = 2;

// These views have no memory. A GemmTestbed supplies it.
View matrix(DType dtype, int64_t mn, int64_t k, bool is_mn_major = false) {
  return is_mn_major ? View::contiguous({}, dtype, {1, k, mn}).transposed(1, 2)
                     : View::contiguous({}, dtype, {1, mn, k});
}

Gemm matmul(DType dtype, int64_t m, int64_t n, int64_t k, bool a_is_mn_major = false,
            bool b_is_mn_major = false) {
  Gemm gemm{{matrix(dtype, m, k, a_is_mn_major)},
            {matrix(dtype, n, k, b_is_mn_major)},
            k,
            {matrix(dtype, m, n)}};
  gemm.out.epilogue.addend = matrix(dtype, 1, n).broadcast_to(gemm.out.view.sizes);
  gemm.allows_bf16x3 = dtype == DType::kFloat32;
  return gemm;
}

Gemm convolution(DType dtype) {
  Gemm gemm = matmul(dtype, int64_t{3} * 9 * 7, 72, int64_t{9} * 40);
  gemm.a = {View::contiguous({}, dtype, {1, 3, 9, 7, 40}).transposed(3, 4).transposed(2, 3),
            ops::Im2col{{3, 3}, {1, 1}, {1, 1}, {1, 1}, {9, 7}, true}};
  return gemm;
}

Gemm quantized(DType dtype, int64_t m, const char* name, bool is_transposed = false) {
  const ops::WeightFormat& format = ops::weight_format(name);
  constexpr int64_t kN = 136;
  const int64_t k = round_up(int64_t{1056}, format.block_weights);
  Gemm gemm = is_transposed ? matmul(dtype, m, k, kN) : matmul(dtype, m, kN, k);
  gemm.allows_bf16x3 = false;
  ops::Quantization quantization{&format, {kN, k}};
  if (format.scales == ops::Scales::kWithZeros) {
    quantization.group = 32;
    quantization.scales = {View::contiguous({}, dtype, {k / 32, kN, 2})};
  } else if (format.scales == ops::Scales::kOfGroups) {
    gemm.out.epilogue.column_scales = View::contiguous({}, dtype, {kN});
  }
  gemm.b = {.view = matrix(DType::kUInt8, 1, kN * k / format.block_weights * format.block_bytes),
            .quantization = quantization,
            .is_transposed = is_transposed};
  return gemm;
}

struct Problem {
  const char* name;
  Gemm (*make)(DType);
};

// No size is a multiple of any tile.
constexpr auto kProblems = std::to_array<Problem>({
    {"rows_by_rows", [](DType dtype) { return matmul(dtype, 263, 296, 648); }},
    {"rows_by_columns", [](DType dtype) { return matmul(dtype, 263, 296, 648, false, true); }},
    {"columns_by_columns", [](DType dtype) { return matmul(dtype, 264, 136, 647, true, true); }},
    {"unaligned", [](DType dtype) { return matmul(dtype, 131, 133, 135, true); }},
    {"vectors", [](DType dtype) { return matmul(dtype, 3, 133, 9032); }},
    {"convolution", convolution},
    {"int8", [](DType dtype) { return quantized(dtype, 37, "int8"); }},
    {"int4", [](DType dtype) { return quantized(dtype, 37, "int4"); }},
    {"int4_vectors", [](DType dtype) { return quantized(dtype, 3, "int4"); }},
    {"q6_k", [](DType dtype) { return quantized(dtype, 37, "q6_k"); }},
    {"q4_k_few_rows", [](DType dtype) { return quantized(dtype, 3, "q4_k"); }},
    {"iq4_nl_transposed", [](DType dtype) { return quantized(dtype, 37, "iq4_nl", true); }},
    {"few_rows", [](DType dtype) { return matmul(dtype, 29, 133, 4136); }},
    {"int8_few_rows", [](DType dtype) { return quantized(dtype, 13, "int8"); }},
    {"int4_few_rows", [](DType dtype) { return quantized(dtype, 29, "int4"); }},
});

std::vector<std::byte> bits_from(gpu::Device& device, const Gemm& gemm, const GemmConfig& config) {
  ops::launch_gemm(device, gemm, config);
  const gpu::Range range = gpu::Array(gemm.out.view).range;
  std::vector<std::byte> bits(range.bytes);
  gpu::download(device, range, bits.data());
  return bits;
}

class GemmConfigs : public ::testing::TestWithParam<std::tuple<size_t, DType>> {
 protected:
  // Returns each tile twice: without split-K, and with its largest split-K.
  std::vector<GemmConfig> configs_to_test() const {
    std::vector<GemmConfig> all = ops::list_gemm_configs(device_, gemm_);
    std::ranges::stable_sort(all, std::greater(), &GemmConfig::split_k);
    std::vector<GemmConfig> seen;
    std::erase_if(all, [&](const GemmConfig& config) {
      if (config.split_k == 1) return false;
      seen.push_back(config.with_split_k(gemm_.k, 1));
      return std::ranges::count(seen, seen.back()) > 1;
    });
    if (!is_software(device_) || std::getenv("PUMICE_TEST_ALL_DTYPES") != nullptr) {
      return all;
    }
    std::ranges::shuffle(all,
                         std::mt19937(std::get<0>(GetParam()) * 100 + bytes_of(gemm_.dtype())));
    all.resize(kConfigsInSoftware);
    return all;
  }

  gpu::Device& device_ = gpu::Device::get(0);
  const Gemm gemm_ = kProblems[std::get<0>(GetParam())].make(std::get<1>(GetParam()));
};

TEST_P(GemmConfigs, AgreeWithTheFmaKernelAndAreDeterministic) {
  if (gemm_.dtype() == DType::kBFloat16 && !ops::mma_shape_of(device_.capabilities(), gemm_)) {
    GTEST_SKIP() << "bfloat16 has the kernels of float16 here";
  }
  const ops::GemmTestbed testbed(device_, gemm_);
  const Gemm& gemm = testbed.gemm();
  const std::vector<GemmConfig> configs = configs_to_test();
  gpu::compile_in_parallel(device_, configs.size(),
                           [&](size_t i) { ops::resources_of(device_, gemm, configs[i]); });
  for (const GemmConfig& config : configs)
    EXPECT_TRUE(testbed.is_correct(config)) << describe(config);

  // With fractions, a change in the order of accumulation would show.
  ops::normal(device_, {1, 0}, 0, 1, gemm.a.view);
  const int repeats = is_software(device_) ? 2 : kRepeats;
  for (const GemmConfig& config : configs) {
    const std::vector<std::byte> first = bits_from(device_, gemm, config);
    for (int i = 1; i < repeats; ++i) {
      ASSERT_TRUE(bits_from(device_, gemm, config) == first) << describe(config);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Problems, GemmConfigs,
                         ::testing::Combine(::testing::Range<size_t>(0, kProblems.size()),
                                            ::testing::Values(DType::kFloat32, DType::kFloat16,
                                                              DType::kBFloat16)),
                         [](const auto& test) {
                           return concat(kProblems[std::get<0>(test.param)].name, '_',
                                         name_of(std::get<1>(test.param)));
                         });

TEST(Int8GemmConfigs, AgreeWithPlainArithmetic) {
  gpu::Device& device = gpu::Device::get(0);
  device.settle(gpu::Tier::kInt8Matrices);
  Gemm padded = convolution(DType::kInt8);
  padded.a.im2col->padding_value = -3;
  std::mt19937 random(1);
  for (Gemm problem : {matmul(DType::kInt8, 263, 296, 656),
                       matmul(DType::kInt8, 272, 144, 647, true, true), padded}) {
    problem.out = {matrix(DType::kInt32, problem.out.m(), problem.out.n())};
    const ops::GemmTestbed testbed(device, problem);
    const Gemm& gemm = testbed.gemm();
    ops::random_integers(device, {1, 0}, -128, 256, gemm.a.view);
    ops::random_integers(device, {2, 0}, -128, 256, gemm.b.view);
    const std::vector<std::byte> expected = bits_from(
        device, gemm, ops::list_fma_tiles(device, gemm, ops::FmaArithmetic::kWidened).back());
    std::vector<GemmConfig> configs = ops::list_gemm_configs(device, gemm);
    if (is_software(device) && std::getenv("PUMICE_TEST_ALL_DTYPES") == nullptr) {
      std::ranges::shuffle(configs, random);
      configs.resize(1);
    }
    for (const GemmConfig& config : configs) {
      ops::fill(device, gemm.out.view, 0);
      EXPECT_TRUE(bits_from(device, gemm, config) == expected) << describe(config);
    }
  }
}

void expect_same_bits(gpu::Device& device, const Gemm& problem, size_t max_tiles) {
  const ops::GemmTestbed testbed(device, problem);
  const Gemm& gemm = testbed.gemm();
  const std::vector<GemmConfig> tiles = ops::list_cooperative_tiles(device, gemm);
  ops::normal(device, {1, 0}, 0, 1, gemm.a.view);
  for (const int64_t splits : {1, 3}) {
    const GemmConfig first = tiles.at(0).with_split_k(gemm.k, splits);
    const std::vector<std::byte> expected = bits_from(device, gemm, first);
    for (GemmConfig other : std::span(tiles).first(std::min(max_tiles, tiles.size()))) {
      other.split_k = first.split_k;
      if (!sum_alike(gemm, other, first)) continue;
      EXPECT_TRUE(bits_from(device, gemm, other) == expected) << describe(other);
    }
  }
}

// An eager call may run one before the compiler has said that it spills, and later calls another.
TEST(GemmTiles, ThatSumAlikeGiveTheSameBits) {
  gpu::Device& device = gpu::Device::get(0);
  if (!device.has(gpu::Tier::kCooperativeMatrix)) GTEST_SKIP() << "no other tile is that large";
  if (is_software(device)) return expect_same_bits(device, convolution(DType::kFloat16), 3);
  for (const Problem& problem : kProblems) {
    for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
      SCOPED_TRACE(concat(problem.name, ' ', name_of(dtype)));
      const Gemm gemm = problem.make(dtype);
      if (!ops::list_cooperative_tiles(device, gemm).empty())
        expect_same_bits(device, gemm, SIZE_MAX);
    }
  }
}

// A device chooses only one of these, so the rest would otherwise be tested only on other GPUs.
class GemmVariants : public ::testing::TestWithParam<bool> {
 protected:
  gpu::Device& device_ = gpu::Device::get(0);
  const ops::GemmTestbed testbed_{device_,
                                  matmul(DType::kFloat16, 72, 88, 328, GetParam(), !GetParam())};
};

TEST_P(GemmVariants, EveryArithmeticAgrees) {
  using enum ops::FmaArithmetic;
  if (!device_.has(gpu::Tier::kFloat16)) GTEST_SKIP() << "this device has no float16 arithmetic";
  for (const ops::FmaArithmetic arithmetic : {kWidened, kMixed, kDot, kFloat16Sums}) {
    if (arithmetic == kDot && !device_.has(gpu::Tier::kFloat16Dot)) continue;
    const GemmConfig config = ops::list_fma_tiles(device_, testbed_.gemm(), arithmetic).back();
    EXPECT_TRUE(testbed_.is_correct(config)) << describe(config);
  }
}

TEST_P(GemmVariants, BothPortableStagingsAgree) {
  if (!device_.has(gpu::Tier::kCooperativeMatrix)) GTEST_SKIP() << "there are no matrix units";
  GemmConfig config = ops::list_cooperative_tiles(device_, testbed_.gemm()).back();
  for (const ops::Staging staging : {ops::Staging::kAsLoaded, ops::Staging::kKMajor}) {
    config.staging = staging;
    EXPECT_TRUE(testbed_.is_correct(config)) << static_cast<int>(staging);
  }
}

INSTANTIATE_TEST_SUITE_P(WhichIsMnMajor, GemmVariants, ::testing::Bool());

TEST(GemmTiles, FitEachBudget) {
  for (const char* limits : {"registers=64,thread_shared_bytes=64", "registers=128", ""}) {
    gpu::Device device(0, limits);
    const gpu::Budget budget(device);
    for (const Problem& problem : kProblems) {
      const Gemm gemm = problem.make(DType::kFloat16);
      std::vector<GemmConfig> all = ops::list_cooperative_tiles(device, gemm);
      std::ranges::copy(ops::list_fma_tiles(device, gemm, ops::FmaArithmetic::kWidened),
                        std::back_inserter(all));
      for (const GemmConfig& config : all) {
        SCOPED_TRACE(concat(limits, ' ', problem.name, ' ', describe(config)));
        EXPECT_LE(ops::registers_of(device, gemm, config), budget.registers());
        EXPECT_LE(ops::staged_bytes_of(gemm.dtype(), config), budget.shared_bytes(config.threads));
      }
    }
  }
}

}  // namespace
}  // namespace pumice::testing
