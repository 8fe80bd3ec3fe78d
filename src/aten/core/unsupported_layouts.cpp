// The device holds only strided tensors. Other layouts get an error that says so, where PyTorch
// would list its dispatch table.
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

namespace pumice::aten {
namespace {

void refuse(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* /*stack*/) {
  const bool is_nested = keys.has(c10::DispatchKey::NestedTensor) ||
                         op.operator_name().name.starts_with("aten::_nested");
  const char* kind = keys.has(c10::DispatchKey::Quantized) ? "quantized"
                     : is_nested                           ? "nested"
                                                           : "sparse";
  TORCH_CHECK_NOT_IMPLEMENTED(false, op.operator_name(), " needs a ", kind,
                              " tensor, which a Vulkan device cannot hold; keep it on the CPU");
}

void refuse_all(torch::Library& library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&refuse>());
}

// These have one kernel for every back end, which a fallback does not override. They would make a
// tensor that is of no use, and that autograd queries where no exception may pass.
void refuse_constructors(torch::Library& library) {
  const auto refuse_one = [&](const std::string& name) {
    library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunction<&refuse>());
  };
  for (const auto& [layout, indices] :
       {std::pair<std::string, std::string>("compressed", "comp_plain"),
        {"csr", "crow_col"},
        {"csc", "ccol_row"},
        {"bsr", "crow_col"},
        {"bsc", "ccol_row"}}) {
    refuse_one(c10::str("_sparse_", layout, "_tensor_unsafe"));
    refuse_one(c10::str("sparse_", layout, "_tensor.", indices, "_value"));
    refuse_one(c10::str("sparse_", layout, "_tensor.", indices, "_value_size"));
  }
  refuse_one("_sparse_compressed_tensor_with_dims");
  refuse_one("_nested_view_from_buffer");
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

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { refuse_constructors(library); }

TORCH_LIBRARY_IMPL(aten, BackendSelect, library) {
  library.impl("_nested_tensor_from_tensor_list",
               torch::CppFunction::makeFromBoxedFunction<&nest_unless_on_device>());
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  refuse_constructors(library);
  // empty_like makes such a tensor without asking the dispatcher.
  for (const char* name :
       {"crow_indices", "col_indices", "ccol_indices", "row_indices", "values"}) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<&refuse>());
  }
}

TORCH_LIBRARY_IMPL(_, SparsePrivateUse1, library) { refuse_all(library); }
TORCH_LIBRARY_IMPL(_, SparseCsrPrivateUse1, library) { refuse_all(library); }
TORCH_LIBRARY_IMPL(_, QuantizedPrivateUse1, library) { refuse_all(library); }
TORCH_LIBRARY_IMPL(_, NestedTensorPrivateUse1, library) { refuse_all(library); }

}  // namespace pumice::aten
