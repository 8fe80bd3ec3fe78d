// Checks GEMM and convolution against the host, on devices narrowed to reach each tier.
#include "ops/convolution/convolution.h"
#include "ops/gemm/matmul.h"
#include "support.h"

namespace pumice::testing {
namespace {

class GemmTiers : public ::testing::TestWithParam<const char*> {
 protected:
  gpu::Device device_{0, GetParam()};
};

TEST_P(GemmTiers, MultipliesAsTheHostDoes) {
  // The sizes give small tiles, tiles with every edge, and enough large tiles to fill the device.
  const int64_t many = 136 * device_.capabilities().compute_units;
  for (const auto& [m, n, k] :
       {std::array<int64_t, 3>{5, 7, 600}, {72, 136, 40}, {many, 264, 56}}) {
    const std::vector<float> a = whole_numbers(m * k, 1);
    const std::vector<float> b = whole_numbers(n * k, 2);
    std::vector<float> expected(m * n);
    for (int64_t i = 0; i < m * n; ++i) {
      for (int64_t j = 0; j < k; ++j) {
        expected[i] += a[i / n * k + j] * b[j * n + i % n];
      }
    }
    for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
      const TestTensor out(device_, dtype, {m, n});
      ops::matmul(device_, TestTensor(device_, dtype, {m, k}, a).view(),
                  TestTensor(device_, dtype, {k, n}, b).view(), out.view());
      EXPECT_TRUE(out.values() == expected) << name_of(dtype) << ", " << m << " rows";
    }
  }
}

TEST_P(GemmTiers, ConvolvesAsTheHostDoes) {
  constexpr int64_t kChannels = 8;
  constexpr int64_t kFilters = 10;
  constexpr int64_t kLength = 21;
  constexpr int64_t kTaps = 3;
  const std::vector<float> signal = whole_numbers(kChannels * kLength, 3);
  const std::vector<float> weight = whole_numbers(kFilters * kChannels * kTaps, 4);
  std::vector<float> expected(kFilters * kLength);
  for (int64_t i = 0; i < kFilters * kLength; ++i) {
    for (int64_t k = 0; k < kChannels * kTaps; ++k) {
      const int64_t place = i % kLength + k % kTaps - 1;
      if (place < 0 || place >= kLength) continue;
      expected[i] +=
          signal[k / kTaps * kLength + place] * weight[i / kLength * kChannels * kTaps + k];
    }
  }
  const TestTensor input(device_, DType::kFloat16, {1, kChannels, kLength}, signal);
  const TestTensor filters(device_, DType::kFloat16, {kFilters, kChannels, kTaps}, weight);
  const TestTensor out(device_, DType::kFloat16, {1, kFilters, kLength});
  ops::convolve(device_, {input.view(), filters.view(), std::nullopt, {1}, {1}, {1}}, out.view());
  EXPECT_EQ(out.values(), expected);
}

INSTANTIATE_TEST_SUITE_P(Limits, GemmTiers,
                         ::testing::Values("", "narrow_bytes=0,groups=5",
                                           "cooperative_matrix=0,threads=128,shared_bytes=16384"));

}  // namespace
}  // namespace pumice::testing
