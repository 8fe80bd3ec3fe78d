// The device from C++, with no Python in the process.
#include <ATen/TensorOperators.h>
#include <ATen/ops/allclose.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/equal.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d_with_indices.h>
#include <ATen/ops/randn.h>
#include <gtest/gtest.h>

#include "pumice/libtorch.h"

namespace {

at::Tensor on_device(const at::Tensor& tensor) { return tensor.to(at::Device("vulkan")); }

void expect_close(const at::Tensor& actual, const at::Tensor& expected) {
  EXPECT_EQ(actual.device().str(), "vulkan:0");
  EXPECT_TRUE(at::allclose(actual.cpu(), expected, /*rtol=*/1e-5, /*atol=*/1e-5));
  EXPECT_TRUE(pumice::libtorch::fallbacks().empty());
}

TEST(LibTorch, HasTheDevice) { EXPECT_GT(pumice::libtorch::device_count(), 0); }

TEST(LibTorch, ComputesOnStridedViews) {
  const auto compute = [](const at::Tensor& x) {
    return (x.t().mul(2) + x.select(1, 0)).softmax(1);
  };
  const at::Tensor x = at::randn({5, 7});
  expect_close(compute(on_device(x)), compute(x));
}

TEST(LibTorch, MultipliesAndConvolves) {
  const at::Tensor x = at::randn({2, 3, 9, 9});
  const at::Tensor filters = at::randn({4, 3, 3, 3});
  const at::Tensor weight = at::randn({6, 9});
  expect_close(at::conv2d(on_device(x), on_device(filters)), at::conv2d(x, filters));
  expect_close(at::linear(on_device(x), on_device(weight)), at::linear(x, weight));
}

TEST(LibTorch, PoolsWithTheCpusIndices) {
  const at::Tensor x = at::randn({2, 3, 9, 9}).round();
  const auto [values, indices] = at::max_pool2d_with_indices(on_device(x), 3, 2, 1);
  const auto [expected_values, expected_indices] = at::max_pool2d_with_indices(x, 3, 2, 1);
  expect_close(values, expected_values);
  EXPECT_TRUE(at::equal(indices.cpu(), expected_indices));
}

TEST(LibTorch, RefusesMixedDevices) {
  const at::Tensor x = at::randn({3});
  EXPECT_THROW(on_device(x).add(x), c10::Error);
}

}  // namespace
