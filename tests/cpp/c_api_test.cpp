#include <random>
#include <thread>

#include "c_api_support.h"
#include "support.h"

namespace pumice::testing {
namespace {

std::vector<int64_t> shape_of(const pumice_tensor_info& info) {
  return {info.shape, info.shape + info.rank};
}

TEST_F(CApi, ListsItsVersionAndTheDevices) {
  EXPECT_EQ(pumice_abi_version(), PUMICE_ABI_VERSION);
  int32_t count = 0;
  const char* name = nullptr;
  EXPECT_OK(pumice_device_count(&count));
  EXPECT_EQ(count, gpu::device_list().usable);
  EXPECT_OK(pumice_device_name(0, &name));
  EXPECT_EQ(name, gpu::Device::get(0).info().name);
}

TEST_F(CApi, EachDTypeHasItsNameAndCarriesItsBytes) {
  // In the order of their values, from 1.
  std::istringstream table(
      "bool 1 uint8 1 int8 1 uint16 2 int16 2 uint32 4 int32 4 uint64 8 int64 8 float8_e4m3fn 1 "
      "float8_e4m3fnuz 1 float8_e5m2 1 float8_e5m2fnuz 1 float8_e8m0fnu 1 float16 2 bfloat16 2 "
      "float32 4 float64 8 complex32 4 complex64 8 complex128 16");
  for (pumice_dtype dtype = PUMICE_BOOL; dtype <= PUMICE_COMPLEX128; ++dtype) {
    std::string wanted_name;
    int64_t wanted_bytes = 0, bytes = 0;
    table >> wanted_name >> wanted_bytes;
    const char* name = nullptr;
    EXPECT_OK(pumice_dtype_name(dtype, &name));
    EXPECT_OK(pumice_dtype_bytes(dtype, &bytes));
    EXPECT_EQ(name, wanted_name);
    ASSERT_EQ(bytes, wanted_bytes);

    std::vector<uint8_t> given(3 * bytes, 1), found(3 * bytes);
    given[1] = 0;
    const OwnedTensor tensor = tensor_of(dtype, {1, 3}, given);
    const pumice_tensor_info* info = nullptr;
    ASSERT_EQ(pumice_tensor_describe(tensor.get(), &info), PUMICE_OK);
    EXPECT_EQ(info->dtype, dtype);
    EXPECT_EQ(info->description, wanted_name + "[1, 3]");
    EXPECT_EQ(shape_of(*info), (std::vector<int64_t>{1, 3}));
    EXPECT_OK(pumice_tensor_read(tensor.get(), found.data(), info->bytes));
    EXPECT_EQ(found, given);
  }
}

TEST_F(CApi, AScalarNeedsNoShapeAndAnEmptyTensorNoData) {
  int32_t found = 0;
  EXPECT_OK(pumice_tensor_read(tensor_of<int32_t>(PUMICE_INT32, {}, {7}).get(), &found, 4));
  EXPECT_EQ(found, 7);
  EXPECT_OK(pumice_tensor_read(rows(0).get(), nullptr, 0));
}

TEST_F(CApi, DescribesAModel) {
  const pumice_tensor_info* info = nullptr;
  for (const pumice_role role : {PUMICE_ROLE_INPUT, PUMICE_ROLE_OUTPUT, PUMICE_ROLE_STATE}) {
    int32_t count = 0;
    EXPECT_OK(pumice_model_count(model, role, &count));
    EXPECT_EQ(count, 2);
  }
  ASSERT_EQ(pumice_model_describe(model, PUMICE_ROLE_INPUT, 0, &info), PUMICE_OK);
  EXPECT_STREQ(info->name, "rows");
  EXPECT_EQ(shape_of(*info), (std::vector<int64_t>{-1, 4}));
  EXPECT_EQ(info->bytes, -1);
  EXPECT_CONTAINS(info->description, " from ");
  ASSERT_EQ(pumice_model_describe(model, PUMICE_ROLE_OUTPUT, 1, &info), PUMICE_OK);
  EXPECT_EQ(info->dtype, PUMICE_INT64);
  EXPECT_EQ(info->rank, 0);
  ASSERT_EQ(pumice_model_describe(model, PUMICE_ROLE_STATE, 0, &info), PUMICE_OK);
  EXPECT_STREQ(info->name, "cache");
  EXPECT_EQ(info->bytes, 128);
}

TEST_F(CApi, EachStateIsKeptUntilItIsReset) {
  EXPECT_EQ(write(model, 1, 0), (Sums{1, 2, 3, 4}));
  pumice_model* other = nullptr;
  EXPECT_OK(pumice_model_with_new_state(model, &other));
  EXPECT_EQ(write(other, 5, 1), (Sums{5, 10, 15, 20}));
  EXPECT_OK(pumice_model_seed(model, UINT64_MAX));
  EXPECT_EQ(write(model, 10, 7), (Sums{11, 22, 33, 44}));
  EXPECT_OK(pumice_model_reset(model));
  EXPECT_EQ(write(model, 2, 1), (Sums{2, 4, 6, 8}));
  pumice_model_release(std::exchange(model, other));
  EXPECT_EQ(write(model, 1, 2), (Sums{6, 12, 18, 24}));
}

TEST_F(CApi, AnOutputOutlivesEveryOtherHandle) {
  std::array<pumice_tensor*, 2> outputs{};
  EXPECT_OK(pumice_model_run(model, std::array{rows(1).get(), positions({0}).get()}.data(), 2,
                             outputs.data(), 2));
  pumice_device_release(std::exchange(device, nullptr));
  pumice_model_release(std::exchange(model, nullptr));
  pumice_tensor_release(outputs[0]);
  int64_t count = 0;
  EXPECT_OK(pumice_tensor_read(outputs[1], &count, sizeof count));
  EXPECT_EQ(count, 101);
  pumice_tensor_release(outputs[1]);
}

TEST_F(CApi, LoadsFromMemory) {
  pumice_model_release(model);
  {
    const std::string bytes = bytes_in(kPath);
    EXPECT_OK(pumice_model_load_memory(device, bytes.data(), std::ssize(bytes), 0, &model));
  }
  EXPECT_EQ(write(model, 1, 0), (Sums{1, 2, 3, 4}));
}

TEST_F(CApi, APathIsUtf8) {
  const std::string name = concat("modèle 模型 🪨 ", std::random_device()(), ".pt2");
  const std::filesystem::path path = std::filesystem::temp_directory_path() / system::path_of(name);
  const std::string text = system::text_of(path);
  pumice_model_release(model);
  EXPECT_FAILS(pumice_model_load(device, text.c_str(), 0, &model), PUMICE_ERROR_LOAD_FAILED, name);
  std::ofstream(path, std::ios::binary) << bytes_in(kPath);
  EXPECT_OK(pumice_model_load(device, text.c_str(), 0, &model));
  EXPECT_TRUE(std::filesystem::remove(path));
  EXPECT_EQ(write(model, 1, 0), (Sums{1, 2, 3, 4}));
}

TEST_F(CApi, ThreadsShareHandlesButNotErrors) {
  EXPECT_INVALID(pumice_model_reset(nullptr), "model is NULL");
  std::vector<std::thread> threads(4);
  for (int position = 0; std::thread& thread : threads) {
    thread = std::thread([this, position = position++] {
      for (int run = 0; run < 10; ++run) write(model, 1, position);
      EXPECT_STREQ(pumice_last_error(), "");
      EXPECT_INVALID(pumice_device_synchronize(nullptr), "device is NULL");
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(write(model, 0, 7), (Sums{4, 8, 12, 16}));
  EXPECT_STREQ(pumice_last_error(), "pumice_model_reset: model is NULL");
}

}  // namespace
}  // namespace pumice::testing
