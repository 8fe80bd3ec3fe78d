// The C API's handles and failures, for tests.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <memory>

#include "pumice/c_api.h"
#include "system/paths.h"

namespace pumice::testing {

inline ::testing::AssertionResult has_failed(pumice_status status, pumice_status code,
                                             std::string_view cause) {
  const std::string_view message = pumice_last_error();
  if (status == code && message.find(cause) != message.npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "status " << status << ": " << message;
}

#define EXPECT_OK(call) EXPECT_EQ(call, PUMICE_OK) << pumice_last_error()
#define EXPECT_FAILS(call, code, cause) \
  EXPECT_TRUE(::pumice::testing::has_failed(call, code, cause))
#define EXPECT_INVALID(call, cause) EXPECT_FAILS(call, PUMICE_ERROR_INVALID_ARGUMENT, cause)

// The model is that of model_state_test.cpp.
class CApi : public ::testing::Test {
 protected:
  using Sums = std::array<float, 4>;
  using OwnedTensor = std::shared_ptr<pumice_tensor>;
  static constexpr char kPath[] = ARCHIVES "/set2_state/model.pt2";

  void SetUp() override {
    ASSERT_EQ(pumice_device_open(0, &device), PUMICE_OK) << pumice_last_error();
    ASSERT_EQ(pumice_model_load(device, kPath, 0, &model), PUMICE_OK) << pumice_last_error();
  }

  void TearDown() override {
    pumice_model_release(model);
    pumice_device_release(device);
  }

  template <class Element>
  OwnedTensor tensor_of(pumice_dtype dtype, const std::vector<int64_t>& shape,
                        const std::vector<Element>& values) const {
    pumice_tensor* made = nullptr;
    EXPECT_OK(pumice_tensor_create(device, dtype, shape.data(), std::ssize(shape), values.data(),
                                   values.size() * sizeof(Element), &made));
    return {made, pumice_tensor_release};
  }

  OwnedTensor rows(int64_t count, float value = 1) const {
    return tensor_of(PUMICE_FLOAT32, {count, 4}, std::vector(count * 4, value));
  }

  OwnedTensor positions(const std::vector<int64_t>& values) const {
    return tensor_of(PUMICE_INT64, {std::ssize(values)}, values);
  }

  // Reads the first output, if there is one.
  static pumice_status run(pumice_model* model, const std::vector<OwnedTensor>& inputs,
                           Sums& sums) {
    std::vector<pumice_tensor*> given(inputs.size());
    std::ranges::transform(inputs, given.begin(), [](auto& input) { return input.get(); });
    std::array<pumice_tensor*, 2> outputs{};
    pumice_status status =
        pumice_model_run(model, given.data(), std::ssize(given), outputs.data(), 2);
    if (status == PUMICE_OK) status = pumice_tensor_read(outputs[0], sums.data(), sizeof sums);
    std::ranges::for_each(outputs, pumice_tensor_release);
    return status;
  }

  Sums write(pumice_model* to, float value, int64_t position) const {
    Sums sums{};
    EXPECT_OK(run(to, {rows(1, value), positions({position})}, sums));
    return sums;
  }

  static std::string bytes_in(const char* path) {
    std::ifstream file(system::path_of(path), std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  pumice_device* device = nullptr;
  pumice_model* model = nullptr;
};

}  // namespace pumice::testing
