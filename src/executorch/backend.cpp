// The ExecuTorch back end. What the partitioner hands over is a lowered .pt2 file, so this only
// moves tensors in and out. Loading the library registers it.
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/core/exec_aten/util/dim_order_util.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>

#include <cstdio>

#include "pumice/pumice.h"

namespace pumice {
namespace {

namespace runtime = executorch::runtime;
using executorch::aten::ScalarType;
using HostTensor = executorch::aten::Tensor;

struct Delegate {
  Device device;
  Model model;
};

DType dtype_of(const HostTensor& tensor) {
  // clang-format off
  switch (tensor.scalar_type()) {
    case ScalarType::Bool: return DType::kBool;
    case ScalarType::Byte: return DType::kUInt8;
    case ScalarType::Char: return DType::kInt8;
    case ScalarType::Short: return DType::kInt16;
    case ScalarType::Int: return DType::kInt32;
    case ScalarType::Long: return DType::kInt64;
    case ScalarType::Half: return DType::kFloat16;
    case ScalarType::BFloat16: return DType::kBFloat16;
    case ScalarType::Float: return DType::kFloat32;
    case ScalarType::Double: return DType::kFloat64;
    case ScalarType::ComplexFloat: return DType::kComplex64;
    case ScalarType::ComplexDouble: return DType::kComplex128;
    default: throw Error("a tensor has an unknown dtype");
  }
  // clang-format on
}

HostTensor& row_major_tensor(runtime::EValue* value) {
  if (!value->isTensor()) throw Error("an input or an output is not a tensor");
  HostTensor& tensor = value->toTensor();
  if (!runtime::is_contiguous_dim_order(tensor.dim_order().data(), tensor.dim())) {
    throw Error("an input or an output is not in row-major order");
  }
  return tensor;
}

// The arguments are the inputs, and then the outputs.
void run(const Delegate& delegate, std::span<runtime::EValue*> arguments) {
  const Signature& signature = delegate.model.signature();
  if (arguments.size() != signature.inputs.size() + signature.outputs.size()) {
    throw Error("it was called with the wrong number of arguments");
  }
  std::vector<Tensor> inputs;
  for (runtime::EValue* argument : arguments.first(signature.inputs.size())) {
    const HostTensor& given = row_major_tensor(argument);
    inputs.emplace_back(
        delegate.device, dtype_of(given),
        std::vector<int64_t>(given.sizes().begin(), given.sizes().end()),
        std::span(static_cast<const std::byte*>(given.const_data_ptr()), given.nbytes()));
  }
  auto argument = arguments.begin() + std::ssize(inputs);
  for (const Tensor& output : delegate.model.run(inputs)) {
    HostTensor& wanted = row_major_tensor(*argument++);
    const std::vector<int64_t> shape = output.shape();
    const std::vector<executorch::aten::SizesType> sizes(shape.begin(), shape.end());
    if (dtype_of(wanted) != output.dtype() ||
        runtime::resize_tensor(wanted, {sizes.data(), sizes.size()}) != runtime::Error::Ok) {
      throw Error("an output does not fit its tensor");
    }
    output.read({static_cast<std::byte*>(wanted.mutable_data_ptr()), wanted.nbytes()});
  }
}

// ExecuTorch takes no exceptions.
template <class Work>
runtime::Error reporting(runtime::Error failure, Work work) {
  try {
    work();
    return runtime::Error::Ok;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "pumice: %s\n", error.what());
    return failure;
  }
}

class Backend final : public runtime::BackendInterface {
 public:
  bool is_available() const override {
    bool has_device = false;
    static_cast<void>(
        reporting(runtime::Error::Internal, [&] { has_device = !Device::names().empty(); }));
    return has_device;
  }

  runtime::Result<runtime::DelegateHandle*> init(
      runtime::BackendInitContext& /*context*/, runtime::FreeableBuffer* processed,
      runtime::ArrayRef<runtime::CompileSpec> /*specs*/) const override {
    Delegate* delegate = nullptr;
    const runtime::Error error = reporting(runtime::Error::DelegateInvalidCompatibility, [&] {
      const Device device;
      const std::span archive(static_cast<const std::byte*>(processed->data()), processed->size());
      delegate = new Delegate{device, Model(device, archive)};
    });
    processed->Free();
    if (error != runtime::Error::Ok) return error;
    return delegate;
  }

  runtime::Error execute(runtime::BackendExecutionContext& /*context*/,
                         runtime::DelegateHandle* handle,
                         runtime::Span<runtime::EValue*> arguments) const override {
    return reporting(runtime::Error::InvalidArgument, [&] {
      run(*static_cast<Delegate*>(handle), {arguments.data(), arguments.size()});
    });
  }

  void destroy(runtime::DelegateHandle* handle) const override {
    delete static_cast<Delegate*>(handle);
  }
};

// The name is that of the class in python/pumice/executorch.py, and is stored in each .pte file.
[[maybe_unused]] const runtime::Error kRegistered =
    runtime::register_backend({"PumiceBackend", new Backend});

}  // namespace
}  // namespace pumice
