// eigh and the SVD, on which PyTorch builds cond and the spectral and nuclear norms.
#include <ATen/ops/_linalg_check_errors.h>
#include <ATen/ops/_linalg_eigh_meta.h>
#include <ATen/ops/_linalg_svd_meta.h>
// Newer than PyTorch 2.13.
#if __has_include(<ATen/ops/linalg_matrix_sqrth_native.h>)
#include <ATen/ops/linalg_matrix_sqrth_native.h>
#endif
#if __has_include(<ATen/ops/linalg_polar_meta.h>)
#include <ATen/ops/linalg_polar_meta.h>
#include <ATen/ops/linalg_svd.h>
#endif

#include "aten/core/structured.h"
#include "ops/linalg/core/batches.h"
#include "ops/linalg/spectral/eigh.h"
#include "ops/linalg/spectral/svd.h"

namespace pumice::aten {
namespace {

void check_dtype(const char* name, const Tensor& a) {
  const at::ScalarType real = c10::toRealValueType(a.scalar_type());
  TORCH_CHECK_NOT_IMPLEMENTED(real == at::kFloat || real == at::kDouble, '"', name,
                              "\" not implemented for '", a.scalar_type(), "'");
  gpu_of(a).require(dtype_of(a.scalar_type()));
}

Tensor empty_info(const Tensor& a) {
  const int64_t batch = c10::multiply_integers(a.sizes().slice(0, a.dim() - 2));
  return empty({batch}, a.options().dtype(at::kInt));
}

void eigh(const Tensor& a, std::string_view triangle, bool wants_vectors, const Tensor& values,
          const Tensor& vectors) {
  if (a.numel() == 0) return;
  check_dtype("linalg_eigh", a);
  const Tensor info = empty_info(a);
  ops::linalg::Batches batches(gpu_of(a), view_of(a));
  const ops::View matrices = batches.input(view_of(a));
  ops::Eigenpairs out{batches.output(view_of(values), 1), std::nullopt, view_of(info)};
  if (wants_vectors) out.vectors = batches.output(view_of(vectors));
  ops::eigh(gpu_of(a), matrices, triangle == "U" || triangle == "u", out);
  batches.finish();
  // LAPACK solves smaller matrices in closed form, so on the CPU they only give NaN.
  if (a.size(-1) > 2) at::_linalg_check_errors(info, "linalg.eigh", a.dim() == 2);
}

void svd(const Tensor& a, bool /*full_matrices*/, bool wants_vectors,
         std::optional<std::string_view> driver, const Tensor& u, const Tensor& values,
         const Tensor& vh) {
  // Programs written for CUDA may name one of cuSOLVER's methods.
  TORCH_CHECK(!driver || driver == "gesvd" || driver == "gesvdj" || driver == "gesvda",
              "torch.linalg.svd: unknown svd driver ", driver.value_or(""));
  check_dtype("linalg_svd", a);
  const Tensor info = empty_info(a);
  ops::linalg::Batches batches(gpu_of(a), view_of(a));
  const ops::View matrices = batches.input(view_of(a));
  ops::Svd out{batches.output(view_of(values), 1), std::nullopt, view_of(info)};
  if (wants_vectors) out.vectors = {batches.output(view_of(u)), batches.output(view_of(vh))};
  ops::svd(gpu_of(a), matrices, out);
  batches.finish();
  if (a.numel() > 0) at::_linalg_check_errors(info, "linalg.svd", a.dim() == 2);
}

#if __has_include(<ATen/ops/linalg_polar_meta.h>)
void polar(const Tensor& a, const Tensor& unitary, const Tensor& hermitian) {
  const auto [u, values, vh] = at::linalg_svd(a, false);
  const Tensor product = vh.mH().matmul(values.unsqueeze(-1).mul(vh));
  unitary.copy_(u.matmul(vh));
  // Rounding leaves the product only nearly Hermitian.
  hermitian.copy_(product.add(product.mH()).mul(0.5));
}
#endif

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<structured__linalg_eigh, 2>(library, {"_linalg_eigh", "_linalg_eigh.eigenvalues"},
                                             eigh);
  add_structured<structured__linalg_svd, 3>(library, {"_linalg_svd", "_linalg_svd.U"}, svd);
#if __has_include(<ATen/ops/linalg_polar_meta.h>)
  add_structured<structured_linalg_polar, 2>(library, {"linalg_polar", "linalg_polar.out"}, polar);
#endif
#if __has_include(<ATen/ops/linalg_matrix_sqrth_native.h>)
  // ATen composes it of eigh and products, on any device.
  add_kernel(library, "linalg_matrix_sqrth", at::native::linalg_matrix_sqrth);
#endif
}

}  // namespace pumice::aten
