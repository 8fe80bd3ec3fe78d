// The device holds only strided tensors. Other layouts get an error that says so, where PyTorch
// would list its dispatch table.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace pumice::aten {
namespace {

void refuse(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* /*stack*/) {
  const char* kind = keys.has(c10::DispatchKey::Quantized)      ? "quantized"
                     : keys.has(c10::DispatchKey::NestedTensor) ? "nested"
                                                                : "sparse";
  TORCH_CHECK_NOT_IMPLEMENTED(false, op.operator_name(), " needs a ", kind,
                              " tensor, which a Vulkan device cannot hold; keep it on the CPU");
}

void refuse_all(torch::Library& library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&refuse>());
}

}  // namespace

TORCH_LIBRARY_IMPL(_, SparsePrivateUse1, library) { refuse_all(library); }
TORCH_LIBRARY_IMPL(_, SparseCsrPrivateUse1, library) { refuse_all(library); }
TORCH_LIBRARY_IMPL(_, QuantizedPrivateUse1, library) { refuse_all(library); }
TORCH_LIBRARY_IMPL(_, NestedTensorPrivateUse1, library) { refuse_all(library); }

}  // namespace pumice::aten
