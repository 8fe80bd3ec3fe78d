// _grouped_mm, and pumice::grouped_mm: the same product, which can also be traced in float32 and
// float16. PyTorch traces its own only in bfloat16.
#include "ops/gemm/grouped/grouped.h"

#include <ATen/ops/_grouped_mm.h>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "aten/core/precision.h"
#include "ops/gemm/policy.h"

namespace pumice::aten {
namespace {

Tensor grouped_mm(const Tensor& a, const Tensor& b, const OptionalTensor& offsets,
                  const OptionalTensor& bias, std::optional<at::ScalarType> out_dtype) {
  TORCH_CHECK(!is_given(offsets) || offsets->scalar_type() == at::kInt, "Offsets have to be int32");
  TORCH_CHECK(!is_given(bias), "_grouped_mm takes no bias");
  TORCH_CHECK(out_dtype.value_or(a.scalar_type()) == a.scalar_type(),
              "_grouped_mm's out_dtype must be that of its operands");
  const ops::GemmPolicyScope policy({.allows_bf16x3 = allows_less_precise_matmul(),
                                     .allows_float16_sums = allows_float16_sums()});
  const ops::Dims sizes = ops::grouped_matmul_sizes(view_of(a), view_of(b), view_of(offsets));
  Tensor out = empty({sizes.begin(), sizes.end()}, a.options());
  ops::grouped_matmul(gpu_of(out), view_of(a), view_of(b), view_of(offsets), view_of(out));
  return out;
}

Tensor on_any_device(const Tensor& a, const Tensor& b, const Tensor& offsets) {
  return at::_grouped_mm(a, b, offsets.to(at::kInt));
}

Tensor traced_result(const Tensor& a, const Tensor& b, const Tensor& offsets) {
  c10::SymDimVector sizes{a.sym_size(-2), b.sym_size(-1)};
  if (a.dim() == b.dim()) sizes.insert(sizes.begin(), offsets.sym_size(0));
  return a.new_empty_symint(sizes);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) { add_kernel(library, "_grouped_mm", grouped_mm); }

TORCH_LIBRARY_FRAGMENT(pumice, library) {
  library.def("grouped_mm(Tensor self, Tensor mat2, Tensor offs) -> Tensor",
              torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, on_any_device));
  library.impl("grouped_mm", torch::dispatch(c10::DispatchKey::Meta, traced_result));
}

}  // namespace pumice::aten
