// The device holds no quantized tensors, and no nested ones of the strided layout. They get an
// error that says so, where PyTorch would list its dispatch table.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace pumice::aten {
namespace {

void refuse(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* /*stack*/) {
  const char* kind = keys.has(c10::DispatchKey::Quantized) ? "quantized" : "nested";
  TORCH_CHECK_NOT_IMPLEMENTED(false, op.operator_name(), " needs a ", kind,
                              " tensor, which a Vulkan device cannot hold; keep it on the CPU");
}

void refuse_all(torch::Library& library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&refuse>());
}

// The dispatcher does not look at this operator's `device`, which may differ from its tensors'.
void nest_unless_on_device(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                           torch::jit::Stack* stack) {
  const c10::IValue& device = torch::jit::peek(*stack, 3, op.schema().arguments().size());
  if (device.isDevice() ? device.toDevice().is_privateuseone()
                        : keys.has(c10::DispatchKey::PrivateUse1)) {
    refuse(op, keys, stack);
  }
  const c10::DispatchKeySet later(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);
  op.redispatchBoxed(keys & later, stack);
}

}  // namespace

// This has one kernel for every back end, which a fallback does not override. It would make a
// tensor that is of no use, and that autograd queries where no exception may pass.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_nested_view_from_buffer", torch::CppFunction::makeFromBoxedFunction<&refuse>());
}

TORCH_LIBRARY_IMPL(aten, BackendSelect, library) {
  library.impl("_nested_tensor_from_tensor_list",
               torch::CppFunction::makeFromBoxedFunction<&nest_unless_on_device>());
}

TORCH_LIBRARY_IMPL(_, QuantizedPrivateUse1, library) { refuse_all(library); }
TORCH_LIBRARY_IMPL(_, NestedTensorPrivateUse1, library) { refuse_all(library); }

}  // namespace pumice::aten
