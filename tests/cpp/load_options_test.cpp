// The archive's model calls kernels that use all that docs/shaders.md promises. Its first output is
// twice its input, of 2 x 4.
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>

#include "pumice/pumice.h"
#include "support.h"

namespace pumice {
namespace {

constexpr char kPath[] = ARCHIVES "/set2_shaders/model.pt2";

TEST(LoadOptions, AFileWithShadersLoadsOnlyIfThatIsAllowed) {
  const Device device;
  std::ifstream file(kPath, std::ios::binary);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  const std::span bytes = std::as_bytes(std::span(text));

  const size_t kernels = gpu::Device::get(0).kernels().size();
  EXPECT_CONTAINS(testing::message_of([&] { const Model model(device, kPath); }), "allow_shaders");
  EXPECT_CONTAINS(testing::message_of([&] { const Model model(device, bytes); }), "allow_shaders");
  EXPECT_EQ(Signature::of(kPath).inputs.size(), 1U);
  EXPECT_EQ(gpu::Device::get(0).kernels().size(), kernels);

  const std::array<float, 8> given{1, 2, 3, 4, 5, 6, 7, 8};
  const Tensor x(device, DType::kFloat32, {2, 4}, std::as_bytes(std::span(given)));
  for (const Model& model : {Model(device, kPath, {.allow_shaders = true}),
                             Model(device, bytes, {.allow_shaders = true})}) {
    std::array<float, 8> made{};
    model.run({x})[0].read(std::as_writable_bytes(std::span(made)));
    EXPECT_EQ(made, (std::array<float, 8>{2, 4, 6, 8, 10, 12, 14, 16}));
  }
}

}  // namespace
}  // namespace pumice
