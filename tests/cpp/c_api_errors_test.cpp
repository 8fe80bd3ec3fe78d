// Bad input through each function of the C API.
#include "api/c_errors.h"
#include "c_api_support.h"
#include "support.h"
#include "system/environment.h"

namespace pumice::testing {
namespace {

// What a caller's variable may hold before a call.
template <class Value>
Value* garbage() {
  return reinterpret_cast<Value*>(alignof(std::max_align_t));
}

TEST_F(CApi, ANullHandleIsNamedAndItsResultCleared) {
  auto* tensor = garbage<pumice_tensor>();
  const auto* info = garbage<pumice_tensor_info>();
  std::array others{garbage<pumice_model>(), garbage<pumice_model>(), garbage<pumice_model>()};
  std::array outputs{tensor, tensor};
  int32_t number = 7;
  EXPECT_INVALID(pumice_device_synchronize(nullptr), "pumice_device_synchronize: device is NULL");
  EXPECT_INVALID(pumice_tensor_create(nullptr, PUMICE_INT32, nullptr, 0, &number, 4, &tensor),
                 "device is NULL");
  EXPECT_INVALID(pumice_tensor_describe(nullptr, &info), "tensor is NULL");
  EXPECT_INVALID(pumice_tensor_read(nullptr, &number, 4), "tensor is NULL");
  EXPECT_INVALID(pumice_model_load(nullptr, kPath, 0, &others[0]), "device is NULL");
  EXPECT_INVALID(pumice_model_load_memory(nullptr, "PK", 2, 0, &others[1]), "device is NULL");
  EXPECT_INVALID(pumice_model_count(nullptr, PUMICE_ROLE_INPUT, &number), "model is NULL");
  EXPECT_INVALID(pumice_model_describe(nullptr, PUMICE_ROLE_INPUT, 0, &info), "model is NULL");
  EXPECT_INVALID(pumice_model_run(nullptr, nullptr, 0, outputs.data(), 2), "model is NULL");
  EXPECT_INVALID(pumice_model_seed(nullptr, 1), "model is NULL");
  EXPECT_INVALID(pumice_model_reset(nullptr), "model is NULL");
  EXPECT_INVALID(pumice_model_with_new_state(nullptr, &others[2]), "model is NULL");
  EXPECT_EQ(tensor, nullptr);
  EXPECT_EQ(info, nullptr);
  EXPECT_EQ(others, (std::array<pumice_model*, 3>{}));
  EXPECT_EQ(outputs, (std::array<pumice_tensor*, 2>{}));
  EXPECT_EQ(number, 0);
  pumice_device_release(nullptr);
  pumice_tensor_release(nullptr);
  pumice_model_release(nullptr);
}

TEST_F(CApi, AnyOtherNullPointerIsNamed) {
  const int64_t one = 1;
  pumice_tensor* tensor = nullptr;
  pumice_model* other = nullptr;
  std::array<pumice_tensor*, 2> outputs{};
  Sums sums{};
  EXPECT_INVALID(pumice_dtype_name(PUMICE_BOOL, nullptr), "name is NULL");
  EXPECT_INVALID(pumice_dtype_bytes(PUMICE_BOOL, nullptr), "bytes is NULL");
  EXPECT_INVALID(pumice_device_count(nullptr), "count is NULL");
  EXPECT_INVALID(pumice_device_name(0, nullptr), "name is NULL");
  EXPECT_INVALID(pumice_device_open(0, nullptr), "device is NULL");
  EXPECT_INVALID(pumice_tensor_create(device, PUMICE_INT64, nullptr, 1, &one, 8, &tensor),
                 "shape is NULL");
  EXPECT_INVALID(pumice_tensor_create(device, PUMICE_INT64, &one, 1, nullptr, 8, &tensor),
                 "data is NULL");
  EXPECT_INVALID(pumice_tensor_create(device, PUMICE_INT64, &one, 1, &one, 8, nullptr),
                 "tensor is NULL");
  EXPECT_INVALID(pumice_tensor_describe(rows(1).get(), nullptr), "info is NULL");
  EXPECT_INVALID(pumice_tensor_read(rows(1).get(), nullptr, 16), "data is NULL");
  EXPECT_INVALID(pumice_model_load(device, nullptr, 0, &other), "path is NULL");
  EXPECT_INVALID(pumice_model_load(device, kPath, 0, nullptr), "model is NULL");
  EXPECT_INVALID(pumice_model_load_memory(device, nullptr, 2, 0, &other), "data is NULL");
  EXPECT_INVALID(pumice_model_load_memory(device, "PK", 2, 0, nullptr), "model is NULL");
  EXPECT_INVALID(pumice_model_count(model, PUMICE_ROLE_INPUT, nullptr), "count is NULL");
  EXPECT_INVALID(pumice_model_describe(model, PUMICE_ROLE_INPUT, 0, nullptr), "info is NULL");
  EXPECT_INVALID(pumice_model_run(model, nullptr, 2, outputs.data(), 2), "inputs is NULL");
  EXPECT_INVALID(pumice_model_run(model, outputs.data(), 2, nullptr, 2), "outputs is NULL");
  EXPECT_INVALID(run(model, {rows(1), nullptr}, sums), "inputs[1] is NULL");
  EXPECT_INVALID(pumice_model_with_new_state(model, nullptr), "other is NULL");
}

TEST_F(CApi, AnUnknownConstantOrIndexIsNamed) {
  const char* name = nullptr;
  int64_t bytes = 0;
  int32_t count = 0;
  pumice_tensor* tensor = nullptr;
  pumice_device* missing = nullptr;
  pumice_model* other = nullptr;
  const pumice_tensor_info* info = nullptr;
  for (const int32_t bad : {0, -1, 22, 257, INT32_MIN, INT32_MAX}) {
    const std::string no_dtype = concat(bad, " is not a pumice_dtype");
    EXPECT_INVALID(pumice_dtype_name(bad, &name), no_dtype);
    EXPECT_INVALID(pumice_dtype_bytes(bad, &bytes), no_dtype);
    EXPECT_INVALID(pumice_tensor_create(device, bad, nullptr, 0, "", 1, &tensor), no_dtype);
    EXPECT_INVALID(pumice_model_count(model, bad, &count), "is not a pumice_role");
    EXPECT_INVALID(pumice_model_describe(model, bad, 0, &info), "is not a pumice_role");
  }
  for (const int32_t index : {-1, 2}) {
    EXPECT_INVALID(pumice_model_describe(model, PUMICE_ROLE_INPUT, index, &info),
                   concat("index is ", index));
  }
  for (const int32_t index : {-1, gpu::device_list().usable, INT32_MAX}) {
    const std::string cause = concat("vulkan:", index, " does not exist");
    EXPECT_FAILS(pumice_device_name(index, &name), PUMICE_ERROR_NO_DEVICE, cause);
    EXPECT_FAILS(pumice_device_open(index, &missing), PUMICE_ERROR_NO_DEVICE, cause);
  }
  EXPECT_INVALID(pumice_model_load(device, kPath, 3, &other), "flags has unknown bits: 2");
  EXPECT_INVALID(pumice_model_load_memory(device, "PK", 2, 4, &other), "unknown bits: 4");
}

TEST_F(CApi, AWrongSizeIsNamed) {
  Sums data{};
  pumice_tensor* tensor = nullptr;
  pumice_model* other = nullptr;
  const auto create = [&](const std::vector<int64_t>& shape, int64_t bytes) {
    return pumice_tensor_create(device, PUMICE_FLOAT32, shape.data(), std::ssize(shape),
                                data.data(), bytes, &tensor);
  };
  EXPECT_INVALID(create({2, 2}, 4), "float32[2, 2] takes 16 bytes, not 4");
  EXPECT_INVALID(create({4}, -16), "data has a length of -16");
  EXPECT_INVALID(create({-1, -4}, 16), "a size of -1");
  EXPECT_INVALID(create({INT64_MAX, INT64_MAX}, 4), "elements");
  EXPECT_INVALID(create(std::vector<int64_t>(17, 1), 4), "more than 16 dimensions");
  EXPECT_INVALID(create(std::vector<int64_t>(99, 1), 4), "dimensions");
  EXPECT_INVALID(pumice_tensor_create(device, PUMICE_INT8, nullptr, -1, "", 1, &tensor),
                 "shape has a length of -1");
  for (const int64_t bytes : {-16, 0, 15, 17}) {
    EXPECT_INVALID(pumice_tensor_read(rows(1).get(), data.data(), bytes),
                   concat("float32[1, 4] takes 16 bytes, not ", bytes));
  }
  EXPECT_INVALID(pumice_model_load_memory(device, "PK", -2, 0, &other), "a length of -2");
}

TEST_F(CApi, InputsThatDoNotFitAreNamedAndLeaveTheStateAlone) {
  Sums sums{};
  std::array<pumice_tensor*, 3> outputs{};
  const OwnedTensor row = rows(1), position = positions({3});
  const std::array inputs{row.get(), position.get()};
  EXPECT_INVALID(run(model, {row}, sums), "it takes 2 inputs, but was given 1");
  EXPECT_INVALID(run(model, {row, tensor_of<int32_t>(PUMICE_INT32, {1}, {0})}, sums),
                 "input 2 (positions) is int32[1], but must be int64[");
  EXPECT_INVALID(run(model, {rows(2), position}, sums), "but must be");
  EXPECT_INVALID(run(model, {rows(99), positions(std::vector<int64_t>(99))}, sums), "from 1 to");
  EXPECT_INVALID(pumice_model_run(model, inputs.data(), -1, outputs.data(), 2), "a length of -1");
  EXPECT_INVALID(pumice_model_run(model, inputs.data(), 2, outputs.data(), -1), "a length of -1");
  for (const int32_t count : {1, 3}) {
    EXPECT_INVALID(pumice_model_run(model, inputs.data(), 2, outputs.data(), count),
                   concat("output_count is ", count, ", but the model gives 2"));
  }
  EXPECT_EQ(write(model, 1, 0), (Sums{1, 2, 3, 4}));
}

TEST_F(CApi, AnErrorOnTheDeviceComesFromAWait) {
  Sums sums{};
  const OwnedTensor row = rows(1), position = positions({8});
  EXPECT_FAILS(run(model, {row, position}, sums), PUMICE_ERROR, "index 8 is out of bounds");
  std::array<pumice_tensor*, 2> outputs{};
  EXPECT_OK(
      pumice_model_run(model, std::array{row.get(), position.get()}.data(), 2, outputs.data(), 2));
  std::ranges::for_each(outputs, pumice_tensor_release);
  EXPECT_FAILS(pumice_device_synchronize(device), PUMICE_ERROR, "index 8 is out of bounds");
  EXPECT_EQ(write(model, 1, 0), (Sums{1, 2, 3, 4}));
}

TEST_F(CApi, AMissingOrDamagedFileIsNamed) {
  constexpr pumice_status kFailed = PUMICE_ERROR_LOAD_FAILED;
  pumice_model* other = nullptr;
  const auto load = [&](std::string_view bytes) {
    return pumice_model_load_memory(device, bytes.data(), std::ssize(bytes), 0, &other);
  };
  EXPECT_FAILS(pumice_model_load(device, "absent.pt2", 0, &other), kFailed, "absent.pt2: ");
  EXPECT_FAILS(pumice_model_load(device, "\xff.pt2", 0, &other), kFailed, ".pt2: ");
  EXPECT_FAILS(pumice_model_load(device, ARCHIVES, 0, &other), kFailed, "archives: ");
  EXPECT_FAILS(pumice_model_load(device, ARCHIVES "/set1/tensors.json", 0, &other), kFailed,
               "tensors.json: it is not a .pt2 archive");
  std::string bytes = bytes_in(kPath);
  EXPECT_FAILS(load(""), kFailed, "it is not a .pt2 archive");
  EXPECT_FAILS(load(bytes.substr(0, bytes.size() / 2)), kFailed, "it is cut short or damaged");
  bytes.at(bytes.find("graph_module")) ^= 1;
  EXPECT_FAILS(load(bytes), kFailed, "its checksum is wrong");
}

TEST_F(CApi, ShadersNeedTheirFlag) {
  constexpr char kShaders[] = ARCHIVES "/set2_shaders/model.pt2";
  pumice_model_release(model);
  EXPECT_FAILS(pumice_model_load(device, kShaders, 0, &model), PUMICE_ERROR_LOAD_FAILED,
               "PUMICE_LOAD_ALLOW_SHADERS");
  EXPECT_OK(pumice_model_load(device, kShaders, PUMICE_LOAD_ALLOW_SHADERS, &model));
}

TEST_F(CApi, AFullDeviceIsNamed) {
  pumice_tensor* tensor = nullptr;
  pumice_model_release(std::exchange(model, nullptr));
  gpu::Allocator& memory = gpu::Device::get(0).memory();
  memory.release_cache();
  const int64_t bytes = memory.stats().block_bytes.current + 1024;
  const std::vector<uint8_t> data(bytes);
  memory.set_fraction(1e-9);
  EXPECT_FAILS(pumice_tensor_create(device, PUMICE_UINT8, &bytes, 1, data.data(), bytes, &tensor),
               PUMICE_ERROR_OUT_OF_MEMORY, "out of memory");
  memory.set_fraction(1);
}

template <class Exception>
pumice_status throwing(const Exception& exception) {
  return c_api::guarded("f", [&] { throw exception; });
}

TEST_F(CApi, AnyExceptionBecomesACode) {
  EXPECT_FAILS(throwing(Unsupported("no float64")), PUMICE_ERROR_UNSUPPORTED, "no float64");
  EXPECT_FAILS(throwing(std::bad_alloc()), PUMICE_ERROR_OUT_OF_MEMORY, "run out of memory");
  EXPECT_FAILS(throwing(std::length_error("too long")), PUMICE_ERROR, "f: too long");
  EXPECT_FAILS(throwing(7), PUMICE_ERROR, "unknown type");
}

TEST_F(CApi, ALongMessageKeepsItsEndsAndItsCharactersWhole) {
  std::string rocks;
  for (int i = 0; i < 2000; ++i) rocks += "🪨";
  for (const char* pad : {"", "x", "xx", "xxx"}) {
    throwing(Error(concat("subject", pad, rocks, pad, "cause")));
    std::string rest = pumice_last_error();
    for (size_t at = 0; (at = rest.find("🪨")) != rest.npos;) rest.erase(at, 4);
    EXPECT_EQ(rest, concat("subject", pad, "...", pad, "cause"));
  }
}

// Drivers are looked for once, so this needs a process of its own.
TEST(NoDriver, TheCApiSaysWhatToInstall) {
  if (system::variable("VK_DRIVER_FILES") != "missing") GTEST_SKIP() << "VK_DRIVER_FILES=missing";
  int32_t count = -1;
  const char* name = nullptr;
  auto* device = garbage<pumice_device>();
  EXPECT_OK(pumice_device_count(&count));
  EXPECT_EQ(count, 0);
  EXPECT_FAILS(pumice_device_name(0, &name), PUMICE_ERROR_NO_DEVICE, "No usable Vulkan device");
  EXPECT_FAILS(pumice_device_open(0, &device), PUMICE_ERROR_NO_DEVICE, "driver");
  EXPECT_EQ(device, nullptr);
}

}  // namespace
}  // namespace pumice::testing
