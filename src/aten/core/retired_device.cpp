// Until Pumice is loaded, "vulkan" names a back end that PyTorch has retired. A tensor on it
// gets an error that says so.
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <torch/library.h>

namespace pumice::aten {
namespace {

// Lets a call get as far as the message below.
struct RetiredGuard final : c10::impl::NoOpDeviceGuardImpl<c10::DeviceType::Vulkan> {
  c10::DeviceIndex deviceCount() const noexcept override { return 0; }
};

C10_REGISTER_GUARD_IMPL(Vulkan, RetiredGuard);

void refuse_retired_device(const c10::OperatorHandle& /*op*/, torch::jit::Stack* /*stack*/) {
  TORCH_CHECK(
      false,
      "This torch.device(\"vulkan\") was made before `import pumice`, so it names PyTorch's "
      "retired Vulkan back end. Import pumice first.");
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, Vulkan, library) {
  for (const char* name : {"empty.memory_format", "empty_strided"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&refuse_retired_device>());
  }
}

}  // namespace pumice::aten
