// The archive's model takes 128 floats. Its first output is the positive ones, and its second has a
// uniform random number for each of those.
#include <gtest/gtest.h>

#include <numeric>
#include <set>
#include <thread>

#include "pumice/pumice.h"
#include "support.h"

namespace pumice {
namespace {

class SamplingModel : public ::testing::Test {
 protected:
  static constexpr int64_t kLength = 128;

  // The positive ones are 1 to `positives`.
  Tensor input(int64_t positives) const {
    std::vector<float> values(kLength);
    std::iota(values.begin(), values.end(), static_cast<float>(positives + 1 - kLength));
    return {device_, DType::kFloat32, {kLength}, std::as_bytes(std::span(values))};
  }

  static std::vector<float> values_of(const Tensor& tensor) {
    std::vector<float> values(tensor.shape().at(0));
    tensor.read(std::as_writable_bytes(std::span(values)));
    return values;
  }

  std::vector<float> draw(const Model& model) const { return values_of(model.run({input(4)})[1]); }

  const Device device_;
  const Model model_{device_, ARCHIVES "/set2_sampling/model.pt2"};
};

TEST_F(SamplingModel, GivesOutputsOfAnySizeAndKeepsNoMemoryForThem) {
  EXPECT_EQ(model_.signature().outputs[0].shape, std::vector<int64_t>{-1});
  const auto bytes = [] { return gpu::Device::get(0).memory().stats().buffer_bytes.current; };
  const int64_t before = bytes();
  for (const int64_t positives : {0, 1, 2, 77, 128, 0}) {
    std::vector<float> expected(positives);
    std::iota(expected.begin(), expected.end(), 1.0F);
    EXPECT_EQ(values_of(model_.run({input(positives)})[0]), expected);
  }
  EXPECT_EQ(bytes(), before);
}

TEST_F(SamplingModel, AdvancesFromItsSeedUntilItIsReset) {
  const std::vector<float> unseeded = draw(model_);
  model_.seed(7);
  const std::vector<float> first = draw(model_);
  const std::vector<float> second = draw(model_);
  EXPECT_NE(first, unseeded);
  EXPECT_NE(first, second);
  model_.reset();
  EXPECT_EQ(draw(model_), first);
  EXPECT_EQ(draw(model_.with_new_state()), unseeded);
  EXPECT_CONTAINS(model_.plan({input(4)}), "the host waits for a size");
  EXPECT_EQ(draw(model_), second);
  model_.seed(0);
  EXPECT_EQ(draw(model_), unseeded);
}

TEST_F(SamplingModel, GivesEachThreadOtherNumbers) {
  std::array<std::vector<float>, 4> drawn;
  std::vector<std::thread> threads;
  threads.reserve(drawn.size());
  for (std::vector<float>& own : drawn) threads.emplace_back([&] { own = draw(model_); });
  for (std::thread& thread : threads) thread.join();
  model_.reset();
  const std::set<std::vector<float>> in_turn{draw(model_), draw(model_), draw(model_),
                                             draw(model_)};
  EXPECT_EQ(in_turn.size(), drawn.size());
  EXPECT_EQ(std::set(drawn.begin(), drawn.end()), in_turn);
}

}  // namespace
}  // namespace pumice
