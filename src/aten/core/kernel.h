// Registers a kernel, with what they all need: a device check, PyTorch's exception types, and the
// CPU fallback for arguments that the device cannot handle.
#pragma once

#include <ATen/core/IListRef.h>
#include <torch/library.h>

#include <functional>

#include "aten/core/errors.h"
#include "aten/core/fallback.h"
#include "aten/core/tensors.h"
#include "gpu/stream/operator_scope.h"

namespace pumice::aten {

// Sees that a call's tensors are on one device. A 0-dim CPU tensor may mix with any.
class CommonDevice {
 public:
  template <class Argument>
  void visit(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Tensor>) {
      visit_tensor(argument);
    } else if constexpr (std::is_same_v<Argument, std::optional<Tensor>>) {
      if (argument) visit_tensor(*argument);
    } else if constexpr (std::is_same_v<Argument, at::TensorList> ||
                         std::is_same_v<Argument, at::ITensorListRef>) {
      for (const Tensor& tensor : argument) visit_tensor(tensor);
    }
  }

 private:
  void visit_tensor(const Tensor& tensor) {
    if (!tensor.defined() || (tensor.is_cpu() && tensor.dim() == 0)) return;
    if (!device_) device_ = tensor.device();
    if (*device_ != tensor.device()) fail_mixed_devices(*device_, tensor.device());
  }

  std::optional<c10::Device> device_;
};

// Counts a fallback of the operator called `name`, and finds it.
c10::OperatorHandle begin_fallback(const char* name, const Unsupported& reason);

enum class Devices : uint8_t { kSame, kMixed };

// `name` is an overload, such as "add.out" or "torchvision::nms", and must be a literal.
template <class Result, class... Arguments>
void add_kernel(torch::Library& library, const char* name,
                std::function<Result(Arguments...)> kernel, Devices devices = Devices::kSame) {
  library.impl(name, [=](Arguments... arguments) -> Result {
    if (devices == Devices::kSame) {
      CommonDevice common;
      (common.visit(arguments), ...);
    }
    const gpu::OperatorScope scope(name);
    try {
      return with_torch_errors([&]() -> Result { return kernel(arguments...); });
    } catch (const Unsupported& reason) {
      return c10::impl::BoxedKernelWrapper<Result(Arguments...)>::call(
          c10::BoxedKernel::makeFromFunction<&run_on_cpu>(), begin_fallback(name, reason), {},
          arguments...);
    }
  });
}

// The same for a function or a lambda.
template <class Function>
void add_kernel(torch::Library& library, const char* name, Function kernel,
                Devices devices = Devices::kSame) {
  add_kernel(library, name, std::function(std::move(kernel)), devices);
}

}  // namespace pumice::aten
