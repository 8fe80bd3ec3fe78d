// The C API, as a layer over the C++ one.
#include "pumice/c_api.h"

#include <algorithm>
#include <array>

#include "api/c_errors.h"
#include "api/tensor_bytes.h"
#include "gpu/device/device.h"
#include "graph/ir/graph.h"
#include "pumice/pumice.h"
#include "system/paths.h"

namespace pumice::c_api {
namespace {

// The two enumerations are in the same order.
constexpr pumice_dtype to_c(DType dtype) { return static_cast<pumice_dtype>(dtype) + PUMICE_BOOL; }
static_assert(to_c(DType::kComplex128) == PUMICE_COMPLEX128 && kDTypes.size() == PUMICE_COMPLEX128);

DType from_c(pumice_dtype dtype) {
  if (dtype < PUMICE_BOOL || dtype > PUMICE_COMPLEX128) {
    fail<InvalidArgument>(dtype, " is not a pumice_dtype");
  }
  return static_cast<DType>(dtype - PUMICE_BOOL);
}

// Points into `info`.
pumice_tensor_info to_c(const TensorInfo& info) {
  const bool varies = std::ranges::count(info.shape, -1) > 0;
  // Unsigned, since a damaged file's sizes may overflow. No such tensor is ever made.
  uint64_t bytes = dtype_bytes(info.dtype);
  for (const int64_t size : info.shape) bytes *= size;
  return {.name = info.name.c_str(),
          .description = info.description.c_str(),
          .shape = info.shape.data(),
          .bytes = varies ? -1 : static_cast<int64_t>(bytes),
          .rank = static_cast<int32_t>(info.shape.size()),
          .dtype = to_c(info.dtype)};
}

std::vector<pumice_tensor_info> to_c(const std::vector<TensorInfo>& infos) {
  std::vector<pumice_tensor_info> all;
  all.reserve(infos.size());
  for (const TensorInfo& info : infos) all.push_back(to_c(info));
  return all;
}

template <class Value>
Value& required(Value* pointer, const char* name) {
  if (pointer == nullptr) fail<InvalidArgument>(name, " is NULL");
  return *pointer;
}

// Where a result goes. It is cleared before anything else can fail.
template <class Value>
Value& cleared(Value* pointer, const char* name) {
  return required(pointer, name) = {};
}

template <class Element>
std::span<Element> span_of(Element* first, int64_t count, const char* name) {
  if (!std::in_range<size_t>(count)) fail<InvalidArgument>(name, " has a length of ", count);
  if (count > 0) required(first, name);
  return {first, static_cast<size_t>(count)};
}

std::span<const std::byte> bytes_at(const void* data, int64_t bytes) {
  return span_of(static_cast<const std::byte*>(data), bytes, "data");
}

// With a kind that tells the caller's mistake from the device's failure.
void check_tensor(DType dtype, std::span<const int64_t> shape, size_t bytes) try {
  check_tensor_bytes(dtype, ops::Dims(shape), bytes);
} catch (const Error& error) {
  throw InvalidArgument(error.what());
}

LoadOptions options_of(pumice_load_flags flags) {
  constexpr pumice_load_flags kKnown = PUMICE_LOAD_ALLOW_SHADERS;
  if ((flags & ~kKnown) != 0) fail<InvalidArgument>("flags has unknown bits: ", flags & ~kKnown);
  return {.allow_shaders = (flags & PUMICE_LOAD_ALLOW_SHADERS) != 0};
}

}  // namespace
}  // namespace pumice::c_api

using namespace pumice;
using namespace pumice::c_api;

// NOLINTBEGIN(readability-identifier-naming)
struct pumice_device {
  Device device;
};

struct pumice_tensor {
  explicit pumice_tensor(Tensor made) : tensor(std::move(made)) {}

  Tensor tensor;
  TensorInfo described{"", tensor.dtype(), tensor.shape(),
                       graph::describe(tensor.dtype(), ops::Dims(tensor.shape()))};
  pumice_tensor_info info = to_c(described);
};

struct pumice_model {
  explicit pumice_model(Model loaded) : model(std::move(loaded)) {}

  const std::vector<pumice_tensor_info>& with_role(pumice_role role) const {
    if (role == PUMICE_ROLE_INPUT) return inputs;
    if (role == PUMICE_ROLE_OUTPUT) return outputs;
    if (role == PUMICE_ROLE_STATE) return state;
    fail<InvalidArgument>(role, " is not a pumice_role");
  }

  Model model;
  std::vector<pumice_tensor_info> inputs = to_c(model.signature().inputs);
  std::vector<pumice_tensor_info> outputs = to_c(model.signature().outputs);
  std::vector<pumice_tensor_info> state = to_c(model.signature().state);
};
// NOLINTEND(readability-identifier-naming)

int32_t pumice_abi_version() { return PUMICE_ABI_VERSION; }

pumice_status pumice_dtype_name(pumice_dtype dtype, const char** name) {
  return guarded(__func__, [&] {
    const char*& result = cleared(name, "name");
    result = dtype_name(from_c(dtype));
  });
}

pumice_status pumice_dtype_bytes(pumice_dtype dtype, int64_t* bytes) {
  return guarded(__func__, [&] {
    int64_t& result = cleared(bytes, "bytes");
    result = bytes_of(from_c(dtype));
  });
}

pumice_status pumice_device_count(int32_t* count) {
  return guarded(__func__, [&] {
    int32_t& result = cleared(count, "count");
    result = gpu::device_list().usable;
  });
}

pumice_status pumice_device_name(int32_t index, const char** name) {
  return guarded(__func__, PUMICE_ERROR_NO_DEVICE, [&] {
    const char*& result = cleared(name, "name");
    gpu::Device::check_index(index);
    result = gpu::device_list().devices[index].name.c_str();
  });
}

pumice_status pumice_device_open(int32_t index, pumice_device** device) {
  return guarded(__func__, PUMICE_ERROR_NO_DEVICE, [&] {
    pumice_device*& result = cleared(device, "device");
    result = new pumice_device{Device(index)};
  });
}

pumice_status pumice_device_synchronize(const pumice_device* device) {
  return guarded(__func__, [&] { required(device, "device").device.synchronize(); });
}

void pumice_device_release(pumice_device* device) { delete device; }

pumice_status pumice_tensor_create(const pumice_device* device, pumice_dtype dtype,
                                   const int64_t* shape, int32_t rank, const void* data,
                                   int64_t bytes, pumice_tensor** tensor) {
  return guarded(__func__, [&] {
    pumice_tensor*& result = cleared(tensor, "tensor");
    const Device& owner = required(device, "device").device;
    const std::span sizes = span_of(shape, rank, "shape");
    const std::span content = bytes_at(data, bytes);
    check_tensor(from_c(dtype), sizes, content.size());
    result = new pumice_tensor({owner, from_c(dtype), {sizes.begin(), sizes.end()}, content});
  });
}

pumice_status pumice_tensor_describe(const pumice_tensor* tensor, const pumice_tensor_info** info) {
  return guarded(__func__, [&] {
    const pumice_tensor_info*& result = cleared(info, "info");
    result = &required(tensor, "tensor").info;
  });
}

pumice_status pumice_tensor_read(const pumice_tensor* tensor, void* data, int64_t bytes) {
  return guarded(__func__, [&] {
    const pumice_tensor_info& info = required(tensor, "tensor").info;
    if (bytes != info.bytes) {
      fail<InvalidArgument>(info.description, " takes ", info.bytes, " bytes, not ", bytes);
    }
    tensor->tensor.read(span_of(static_cast<std::byte*>(data), bytes, "data"));
  });
}

void pumice_tensor_release(pumice_tensor* tensor) { delete tensor; }

pumice_status pumice_model_load(const pumice_device* device, const char* path,
                                pumice_load_flags flags, pumice_model** model) {
  return guarded(__func__, PUMICE_ERROR_LOAD_FAILED, [&] {
    pumice_model*& result = cleared(model, "model");
    const Device& owner = required(device, "device").device;
    result = new pumice_model(
        {owner, pumice::system::path_of(&required(path, "path")), options_of(flags)});
  });
}

pumice_status pumice_model_load_memory(const pumice_device* device, const void* data, int64_t bytes,
                                       pumice_load_flags flags, pumice_model** model) {
  return guarded(__func__, PUMICE_ERROR_LOAD_FAILED, [&] {
    pumice_model*& result = cleared(model, "model");
    const Device& owner = required(device, "device").device;
    result = new pumice_model({owner, bytes_at(data, bytes), options_of(flags)});
  });
}

pumice_status pumice_model_count(const pumice_model* model, pumice_role role, int32_t* count) {
  return guarded(__func__, [&] {
    int32_t& result = cleared(count, "count");
    result = static_cast<int32_t>(required(model, "model").with_role(role).size());
  });
}

pumice_status pumice_model_describe(const pumice_model* model, pumice_role role, int32_t index,
                                    const pumice_tensor_info** info) {
  return guarded(__func__, [&] {
    const pumice_tensor_info*& result = cleared(info, "info");
    const std::vector<pumice_tensor_info>& all = required(model, "model").with_role(role);
    if (index < 0 || index >= std::ssize(all)) {
      fail<InvalidArgument>("index is ", index, ", but the count of that role is ", all.size());
    }
    result = &all[index];
  });
}

pumice_status pumice_model_run(pumice_model* model, pumice_tensor* const* inputs,
                               int32_t input_count, pumice_tensor** outputs, int32_t output_count) {
  std::span<pumice_tensor*> results;
  const pumice_status status = guarded(__func__, [&] {
    results = span_of(outputs, output_count, "outputs");
    if (const size_t count = required(model, "model").outputs.size(); results.size() != count) {
      fail<InvalidArgument>("output_count is ", output_count, ", but the model gives ", count);
    }
    std::vector<Tensor> given;
    for (const pumice_tensor* input : span_of(inputs, input_count, "inputs")) {
      if (input == nullptr) fail<InvalidArgument>("inputs[", given.size(), "] is NULL");
      given.push_back(input->tensor);
    }
    std::vector<std::unique_ptr<pumice_tensor>> made;
    for (Tensor& output : model->model.run(given)) {
      made.push_back(std::make_unique<pumice_tensor>(std::move(output)));
    }
    std::ranges::transform(made, results.begin(), [](auto& handle) { return handle.release(); });
  });
  if (status != PUMICE_OK) std::ranges::fill(results, nullptr);
  return status;
}

pumice_status pumice_model_seed(pumice_model* model, uint64_t seed) {
  return guarded(__func__, [&] { required(model, "model").model.seed(seed); });
}

pumice_status pumice_model_reset(pumice_model* model) {
  return guarded(__func__, [&] { required(model, "model").model.reset(); });
}

pumice_status pumice_model_with_new_state(const pumice_model* model, pumice_model** other) {
  return guarded(__func__, [&] {
    pumice_model*& result = cleared(other, "other");
    result = new pumice_model(required(model, "model").model.with_new_state());
  });
}

void pumice_model_release(pumice_model* model) { delete model; }
