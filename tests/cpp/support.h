// Arrays on a device, for tests.
#pragma once

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "gpu/memory/transfer.h"
#include "ops/core/view.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::testing {

// A contiguous tensor of any dtype, whose values pass to and from the host as float.
class TestTensor {
 public:
  TestTensor(gpu::Device& device, DType dtype, const ops::Dims& sizes)
      : device_(device), storage_(device, dtype, sizes) {}

  TestTensor(gpu::Device& device, DType dtype, const ops::Dims& sizes,
             const std::vector<float>& values)
      : TestTensor(device, dtype, sizes) {
    const ops::Scratch floats(device, DType::kFloat32, sizes);
    gpu::upload(device, values.data(), gpu::Array(floats.view()).range);
    ops::copy(device, floats.view(), view());
  }

  const ops::View& view() const { return storage_.view(); }

  std::vector<float> values() const {
    const ops::Scratch floats(device_, DType::kFloat32, view().sizes);
    ops::copy(device_, view(), floats.view());
    std::vector<float> result(view().count());
    gpu::download(device_, gpu::Array(floats.view()).range, result.data());
    return result;
  }

 private:
  gpu::Device& device_;
  ops::Scratch storage_;
};

// From -2 to 2, so that sums of their products are exact.
inline std::vector<float> whole_numbers(int64_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 5) - 2;
  return values;
}

// Even where it is simulating a GPU.
inline bool is_software(const gpu::Device& device) {
  return device.info().kind == gpu::DeviceKind::kSoftware ||
         device.info().name.find("llvmpipe") != std::string::npos;
}

// The message of the Exception that `action` throws, or "" if it throws none.
template <class Exception = Error, class Action>
std::string message_of(Action action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "";
}

#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

}  // namespace pumice::testing
