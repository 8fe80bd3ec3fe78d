// "vulkan" also names a back end that PyTorch has retired. A device that was made before Pumice was
// loaded is of that type, and gets an error that says so. Under `pumice launch` every "vulkan" is,
// and its tensors are made on the real device.
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

#include <span>

#include "aten/launch/name.h"

namespace pumice::aten {
namespace {

// Lets a call get as far as the kernel below.
struct RetiredGuard final : c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::Vulkan> {
  c10::DeviceIndex deviceCount() const noexcept override { return 0; }
};

C10_REGISTER_GUARD_IMPL(Vulkan, RetiredGuard);

void redirect_or_refuse(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  TORCH_CHECK(
      is_named_cuda(),
      "This torch.device(\"vulkan\") was made before `import pumice`, so it names PyTorch's "
      "retired Vulkan back end. Import pumice first.");
  bool has_changed = false;
  for (c10::IValue& argument : std::span(*stack).last(op.schema().arguments().size())) {
    if (!argument.isDevice() || !argument.toDevice().is_vulkan()) continue;
    argument = c10::Device(c10::DeviceType::PrivateUse1, argument.toDevice().index());
    has_changed = true;
  }
  TORCH_CHECK_NOT_IMPLEMENTED(has_changed, op.operator_name(), " cannot take that device");
  op.callBoxed(stack);
}

}  // namespace

TORCH_LIBRARY_IMPL(_, Vulkan, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&redirect_or_refuse>());
}

}  // namespace pumice::aten
