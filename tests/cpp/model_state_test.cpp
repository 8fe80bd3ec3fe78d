// The archive's model scales rows of 4 by {1, 2, 3, 4}, and writes them at the given positions of a
// cache of 8. It returns the sum of the cache's rows, and a count of its runs that starts at 100.
#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "pumice/pumice.h"
#include "support.h"

namespace pumice {
namespace {

using Sums = std::array<float, 4>;

class ModelState : public ::testing::Test {
 protected:
  struct Result {
    Sums sums;
    int64_t count;
  };

  std::vector<Tensor> inputs(float value, int64_t position) const {
    const Sums row{value, value, value, value};
    return {{device_, DType::kFloat32, {1, 4}, std::as_bytes(std::span(row))},
            {device_, DType::kInt64, {1}, std::as_bytes(std::span(&position, 1))}};
  }

  Result write(const Model& model, float value, int64_t position) const {
    const std::vector<Tensor> outputs = model.run(inputs(value, position));
    Result result{};
    outputs.at(0).read(std::as_writable_bytes(std::span(result.sums)));
    outputs.at(1).read(std::as_writable_bytes(std::span(&result.count, 1)));
    return result;
  }

  static gpu::Counter buffers() { return gpu::Device::get(0).memory().stats().buffers; }

  const Device device_;
  const Model model_{device_, ARCHIVES "/set2_state/model.pt2"};
};

TEST_F(ModelState, LeavesASignatureTwoPartsToBind) {
  auto [inputs, outputs] = Signature(model_.signature());
  const auto& [same_inputs, same_outputs] = model_.signature();
  EXPECT_EQ(inputs[0].name, model_.signature().inputs[0].name);
  EXPECT_EQ(outputs[0].name, model_.signature().outputs[0].name);
  EXPECT_EQ(&same_inputs, &model_.signature().inputs);
  EXPECT_EQ(&same_outputs, &model_.signature().outputs);
}

TEST_F(ModelState, IsKeptBetweenRunsUntilItIsReset) {
  ASSERT_EQ(model_.signature().state.size(), 2);
  EXPECT_EQ(model_.signature().state[0].name, "cache");
  EXPECT_EQ(model_.signature().state[0].shape, (std::vector<int64_t>{8, 4}));
  for (int round = 0; round < 2; ++round) {
    model_.reset();
    EXPECT_EQ(write(model_, 1, round).sums, (Sums{1, 2, 3, 4}));
    const Result second = write(model_, 10, 7);
    EXPECT_EQ(second.sums, (Sums{11, 22, 33, 44}));
    EXPECT_EQ(second.count, 102);
  }
}

TEST_F(ModelState, ACopySharesItAndANewStateDoesNot) {
  write(model_, 1, 0);
  const Model other = model_.with_new_state();
  EXPECT_EQ(write(other, 5, 1).sums, (Sums{5, 10, 15, 20}));
  EXPECT_EQ(write(Model(model_), 1, 2).sums, (Sums{2, 4, 6, 8}));
  model_.reset();
  EXPECT_EQ(write(other, 0, 3).count, 102);
}

TEST_F(ModelState, ANewStateOutlivesTheModelThatMadeIt) {
  const Model other = Model(device_, ARCHIVES "/set2_state/model.pt2").with_new_state();
  EXPECT_EQ(write(other, 1, 0).sums, (Sums{1, 2, 3, 4}));
}

TEST_F(ModelState, TakesMemoryAtItsFirstRunAndOnlyForItself) {
  const int64_t loaded = buffers().current;
  {
    const Model other = model_.with_new_state();
    other.reset();
    EXPECT_CONTAINS(other.plan(inputs(1, 0)), "dispatches");
    EXPECT_EQ(buffers().current, loaded);
    write(other, 1, 0);
    EXPECT_EQ(buffers().current, loaded + 2);
    gpu::Device::get(0).memory().reset_peaks();
    other.reset();
    EXPECT_EQ(buffers().peak, loaded + 2);
  }
  EXPECT_EQ(buffers().current, loaded);
}

TEST_F(ModelState, ThreadsTakeTurns) {
  constexpr int64_t kThreads = 4;
  constexpr int64_t kRuns = 25;
  std::vector<int64_t> counts(kThreads * kRuns);
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int64_t thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int64_t run = 0; run < kRuns; ++run) {
        counts[thread * kRuns + run] = write(model_, 1, thread).count;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  std::vector<int64_t> expected(counts.size());
  std::iota(expected.begin(), expected.end(), 101);
  std::ranges::sort(counts);
  EXPECT_EQ(counts, expected);
  EXPECT_EQ(write(model_, 0, 7).sums, (Sums{4, 8, 12, 16}));
}

TEST_F(ModelState, ARunNeverSeesHalfAReset) {
  std::atomic<bool> is_done = false;
  std::thread resetting([&] {
    for (; !is_done; device_.synchronize()) model_.reset();
  });
  for (int64_t run = 0; run < 100; ++run) {
    const Result result = write(model_, 1, run % 8);
    EXPECT_EQ(result.sums[0], std::min<int64_t>(result.count - 100, 8));
  }
  is_done = true;
  resetting.join();
}

TEST_F(ModelState, APositionBeyondTheCacheThrowsAndLeavesItUsable) {
  write(model_, 1, 0);
  EXPECT_CONTAINS(testing::message_of([&] { write(model_, 5, 8); }), "index 8 is out of bounds");
  const Result next = write(model_, 1, 1);
  EXPECT_EQ(next.sums, (Sums{2, 4, 6, 8}));
  EXPECT_EQ(next.count, 102) << "the run that failed has changed the state";
  std::thread([&] { EXPECT_EQ(write(model_, 1, 2).sums, (Sums{3, 6, 9, 12})); }).join();
  model_.reset();
  EXPECT_EQ(write(model_, 1, 7).count, 101);
}

TEST_F(ModelState, AFaultThatIsNotYetThrownDoesNotOutliveAReset) {
  model_.run(inputs(5, 8));
  model_.reset();
  std::thread([&] { EXPECT_NO_THROW(write(model_, 1, 0)); }).join();
  EXPECT_THROW(device_.synchronize(), Error);
}

}  // namespace
}  // namespace pumice
