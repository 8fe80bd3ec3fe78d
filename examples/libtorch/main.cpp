// A LibTorch program on the "vulkan" device. Linking pumice::torch is all that it takes.
#include <ATen/TensorOperators.h>
#include <ATen/core/Formatting.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/randn.h>

#include <iostream>

namespace {

at::Tensor features(const at::Tensor& images, const at::Tensor& filters) {
  return at::conv2d(images, filters).relu().mean({2, 3});
}

}  // namespace

int main() {
  try {
    const at::Device vulkan("vulkan");
    const at::Tensor images = at::randn({1, 3, 32, 32});
    const at::Tensor filters = at::randn({4, 3, 3, 3});

    const at::Tensor result = features(images.to(vulkan), filters.to(vulkan));

    const double difference = (result.cpu() - features(images, filters)).abs().max().item<double>();
    std::cout << result << "\nLargest difference from the CPU: " << difference << '\n';
    return difference < 1e-4 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
