// Matrix products. `linear` and `matmul` are ATen's own compositions of these.
#include "ops/matrix/matmul.h"

#include <ATen/ExpandUtils.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/addmm_meta.h>
#include <ATen/ops/addmv_meta.h>
#include <ATen/ops/baddbmm_meta.h>
#include <ATen/ops/bmm_meta.h>
#include <ATen/ops/mm_meta.h>

#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

void multiply(const Tensor& a, const Tensor& b, const Tensor& out, const ops::Epilogue& epilogue) {
  TORCH_CHECK(a.dtype() == b.dtype(),
              "expected mat1 and mat2 to have the same dtype, but got: ", a.dtype(),
              " != ", b.dtype());
  const at::ScalarType type = a.scalar_type();
  const bool is_narrow_float = at::isFloatingType(type) && a.itemsize() == 1;
  TORCH_CHECK_NOT_IMPLEMENTED(type != at::kBool && !is_narrow_float,
                              "\"addmm_vulkan\" not implemented for '", type, "'");
  ops::matmul(gpu_of(out), view_of(a), view_of(b), view_of(out), epilogue);
}

void mm(const Tensor& a, const Tensor& b, const Tensor& out) { multiply(a, b, out, {}); }

ops::Epilogue epilogue_of(const Tensor& addend, const at::Scalar& beta, const at::Scalar& alpha) {
  return {view_of(addend), scalar_of(alpha), scalar_of(beta)};
}

void addmm(const Tensor& addend, const Tensor& a, const Tensor& b, const at::Scalar& beta,
           const at::Scalar& alpha, const Tensor& out) {
  // Expanding is only for its error, which names the sizes that do not match.
  if (!at::is_expandable_to(addend.sizes(), out.sizes()))
    at::expand_size(addend, out.sizes(), "addmm");
  multiply(a, b, out, epilogue_of(addend, beta, alpha));
}

// As one row of outputs, which is how the engine writes best.
void addmv(const Tensor& addend, const Tensor& matrix, const Tensor& vector, const at::Scalar& beta,
           const at::Scalar& alpha, const Tensor& out) {
  TORCH_CHECK(addend.dtype() == matrix.dtype(), "addmv input tensors must have the same dtype");
  multiply(vector.unsqueeze(0), matrix.t(), out.unsqueeze(0), epilogue_of(addend, beta, alpha));
}

Tensor dot(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 1 && b.dim() == 1, "1D tensors expected, but got ", a.dim(), "D and ",
              b.dim(), "D tensors");
  TORCH_CHECK(a.numel() == b.numel(), "inconsistent tensor size, expected tensor [", a.numel(),
              "] and src [", b.numel(), "] to have the same number of elements");
  Tensor out = empty({}, a.options());
  multiply(a.unsqueeze(0), b.unsqueeze(1), out.view({1, 1}), {});
  return out;
}

// A sum of products is one product, with the batches laid end to end along its depth.
std::pair<Tensor, Tensor> joined_batches(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 3, "batch1 must be a 3D tensor");
  TORCH_CHECK(b.dim() == 3, "batch2 must be a 3D tensor");
  TORCH_CHECK(a.size(0) == b.size(0), "batch1 and batch2 must have same number of batches, got ",
              a.size(0), " and ", b.size(0));
  TORCH_CHECK(a.size(2) == b.size(1), "Incompatible matrix sizes for bmm (", a.size(1), "x",
              a.size(2), " and ", b.size(1), "x", b.size(2), ")");
  return {a.transpose(0, 1).flatten(1), b.flatten(0, 1)};
}

Tensor& addbmm_out(const Tensor& addend, const Tensor& a, const Tensor& b, const at::Scalar& beta,
                   const at::Scalar& alpha, Tensor& out) {
  const auto [left, right] = joined_batches(a, b);
  return at::addmm_out(out, addend, left, right, beta, alpha);
}

Tensor addbmm(const Tensor& addend, const Tensor& a, const Tensor& b, const at::Scalar& beta,
              const at::Scalar& alpha) {
  const auto [left, right] = joined_batches(a, b);
  return at::addmm(addend, left, right, beta, alpha);
}

Tensor& addbmm_(Tensor& self, const Tensor& a, const Tensor& b, const at::Scalar& beta,
                const at::Scalar& alpha) {
  const auto [left, right] = joined_batches(a, b);
  return self.addmm_(left, right, beta, alpha);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<structured_mm>(library, {"mm", "mm.out"}, mm);
  add_structured<structured_bmm>(library, {"bmm", "bmm.out"}, mm);
  add_structured<structured_addmm>(library, {"addmm", "addmm.out", "addmm_"}, addmm);
  add_structured<structured_baddbmm>(library, {"baddbmm", "baddbmm.out", "baddbmm_"}, addmm);
  add_structured<structured_addmv>(library, {"addmv", "addmv.out", "addmv_"}, addmv);
  add_kernel(library, "dot", dot);
  add_kernel(library, "addbmm", addbmm);
  add_kernel(library, "addbmm.out", addbmm_out);
  add_kernel(library, "addbmm_", addbmm_);
}

}  // namespace pumice::aten
