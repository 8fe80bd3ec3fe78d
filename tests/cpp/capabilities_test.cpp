#include "support.h"

namespace pumice::testing {
namespace {

gpu::Capabilities restricted(const char* limits) {
  gpu::Capabilities all{.float64 = true,
                        .subgroups = true,
                        .cooperative_matrix = true,
                        .threads = 1024,
                        .float16_matrix = gpu::MatrixShape{16, 16, 16}};
  all.restrict(limits);
  return all;
}

TEST(Limits, OnlyEverTakeAway) {
  EXPECT_FALSE(restricted(" float64 = 0 , threads=256,").float64);
  EXPECT_EQ(restricted("float64=0, threads=256").threads, 256);
  EXPECT_EQ(restricted("threads=4096").threads, 1024);
  EXPECT_FALSE(restricted("float16=1").float16);
}

TEST(Limits, LowerTheMatrixTier) {
  using enum gpu::MatrixTier;
  EXPECT_EQ(restricted("").matrix_tier(DType::kFloat16), kCooperative);
  EXPECT_EQ(restricted("").matrix_tier(DType::kBFloat16), kFma);
  EXPECT_EQ(restricted("cooperative_matrix=0").matrix_tier(DType::kFloat16), kFma);
  EXPECT_EQ(restricted("subgroups=0").matrix_tier(DType::kFloat16), kFma);
}

TEST(Limits, StillAcceptCooperativeMatrix2) {
  EXPECT_EQ(restricted("cooperative_matrix2=0").as_limits(), restricted("").as_limits());
}

TEST(MatrixTier, OfBFloat16NeedsItsOwnShape) {
  gpu::Capabilities capabilities = restricted("");
  capabilities.bfloat16_matrix = capabilities.float16_matrix;
  EXPECT_EQ(capabilities.matrix_tier(DType::kBFloat16), gpu::MatrixTier::kCooperative);
}

TEST(Limits, NameTheMistake) {
  EXPECT_CONTAINS(message_of([] { restricted("float46=0"); }), "'float46' is not one of float64");
  EXPECT_CONTAINS(message_of([] { restricted("threads=1"); }), "at least 128");
  for (const char* malformed : {"threads", "threads=", "threads=1k", "threads=-1"}) {
    EXPECT_CONTAINS(message_of([&] { restricted(malformed); }), "name=whole number");
  }
}

TEST(DeviceList, ListsRealGpusBeforeSoftware) {
  const gpu::DeviceList& found = gpu::device_list();
  ASSERT_GT(found.usable, 0) << found.problem;
  const std::span usable = std::span(found.devices).first(found.usable);
  EXPECT_TRUE(std::ranges::is_sorted(usable, {}, &gpu::DeviceInfo::kind));
  EXPECT_CONTAINS(message_of([&] { gpu::Device::get(found.usable); }), "invalid device ordinal");
}

}  // namespace
}  // namespace pumice::testing
