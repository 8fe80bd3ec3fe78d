// Cholesky, LU and QR, the solves, inverses and determinants that they give, and the matrix
// exponential.
#include <ATen/native/BatchLinearAlgebra.h>
#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/ops/_linalg_check_errors_native.h>
#include <ATen/ops/_linalg_det_meta.h>
#include <ATen/ops/_linalg_slogdet_meta.h>
#include <ATen/ops/_linalg_solve_ex_meta.h>
#include <ATen/ops/cholesky_inverse_native.h>
#include <ATen/ops/geqrf_native.h>
#include <ATen/ops/linalg_cholesky_ex_meta.h>
#include <ATen/ops/linalg_householder_product_native.h>
#include <ATen/ops/linalg_inv_ex_meta.h>
#include <ATen/ops/linalg_lu_factor_ex_meta.h>
#include <ATen/ops/linalg_lu_meta.h>
#include <ATen/ops/linalg_lu_solve_meta.h>
#include <ATen/ops/linalg_qr_meta.h>
#include <ATen/ops/lu_unpack_meta.h>
#include <ATen/ops/ormqr_native.h>
#include <ATen/ops/triangular_solve_meta.h>
// torch.cholesky is gone by PyTorch 2.16.
#if __has_include(<ATen/ops/cholesky_native.h>)
#include <ATen/ops/cholesky_native.h>
#endif

#include <numeric>

#include "aten/core/structured.h"
#include "gpu/memory/transfer.h"
#include "ops/linalg/cholesky/cholesky.h"
#include "ops/linalg/core/batches.h"
#include "ops/linalg/lu/lu.h"
#include "ops/linalg/matrix_exp/matrix_exp.h"
#include "ops/linalg/qr/qr.h"
#include "ops/linalg/triangular/triangular.h"

namespace pumice::aten {
namespace {

using ops::View;
using ops::linalg::Batches;

// The device of a matrix whose dtype PyTorch can factor.
gpu::Device& gpu_for(const Tensor& matrix) {
  const at::ScalarType real = c10::toRealValueType(matrix.scalar_type());
  TORCH_CHECK_NOT_IMPLEMENTED(real == at::kFloat || real == at::kDouble, '"',
                              gpu::OperatorScope::current(), "\" not implemented for '",
                              matrix.scalar_type(), "'");
  return gpu_of(matrix);
}

Tensor empty_column_major(IntArrayRef sizes, const at::TensorOptions& options) {
  return empty_strided(sizes, at::native::batched_matrix_contiguous_strides(sizes, true), options);
}

View transposed_unless(bool is_kept, const View& matrix) {
  return is_kept ? matrix : matrix.transposed(1, 2);
}

// ATen would queue a reduction before it waits.
void check_errors(const Tensor& info, std::string_view name, bool is_matrix) {
  TORCH_CHECK(info.scalar_type() == at::kInt, "info must be a tensor of int32");
  const Tensor dense = info.contiguous();
  const Tensor host = at::empty(info.sizes(), at::kInt);
  auto* const values = host.mutable_data_ptr<int32_t>();
  gpu::download(gpu_of(dense), gpu::Array(view_of(dense)).range, values);
  if (std::reduce(values, values + host.numel(), 0, std::bit_or()) != 0) {
    at::native::_linalg_check_errors(host, name, is_matrix);
  }
}

// Cholesky

void factor_cholesky(const Tensor& a, bool upper, const Tensor& factor, const Tensor& info) {
  gpu::Device& device = gpu_for(a);
  Batches batches(device, view_of(a));
  ops::cholesky(device, batches.input(view_of(a)), upper, batches.output(view_of(factor)),
                batches.output(view_of(info), 0));
  batches.finish();
}

void cholesky_ex(const Tensor& a, bool upper, bool checks, const Tensor& factor,
                 const Tensor& info) {
  factor_cholesky(a, upper, factor, info);
  if (checks) check_errors(info, "linalg.cholesky_ex", a.dim() == 2);
}

void cholesky_in_place(const Tensor& a, const Tensor& info, bool upper) {
  factor_cholesky(a, upper, a, info);
}

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, bool upper) {
  at::native::checkInputsSolver(factor, b, true, "cholesky_solve");
  gpu::Device& device = gpu_for(b);
  Tensor x = empty_column_major(b.sizes(), b.options());
  Batches batches(device, view_of(x));
  ops::cholesky_solve(device, batches.input(view_of(factor)), upper, batches.input(view_of(b)),
                      batches.output(view_of(x)));
  batches.finish();
  return x;
}

Tensor& cholesky_inverse_in_place(Tensor& factor, Tensor& info, bool upper) {
  gpu::Device& device = gpu_for(factor);
  if (factor.numel() == 0) return factor;
  const auto [has_zero, place] = factor.diagonal(0, -2, -1).eq(0).max(-1);
  info.copy_(place.add(1).mul(has_zero).reshape(info.sizes()));
  Batches batches(device, view_of(factor));
  ops::cholesky_solve(device, batches.input(view_of(factor)), upper, std::nullopt,
                      batches.output(view_of(factor)));
  batches.finish();
  return factor;
}

// LU

ops::LuFactors lu_outputs(Batches& batches, const Tensor& lu, const Tensor& pivots) {
  return {batches.output(view_of(lu)), batches.output(view_of(pivots), 1)};
}

void lu_factor_ex(const Tensor& a, bool pivot, bool checks, const Tensor& lu, const Tensor& pivots,
                  const Tensor& info) {
  gpu::Device& device = gpu_for(a);
  Batches batches(device, view_of(a));
  ops::lu_factor(device, batches.input(view_of(a)), pivot, lu_outputs(batches, lu, pivots),
                 batches.output(view_of(info), 0));
  batches.finish();
  if (checks) check_errors(info, "torch.linalg.lu_factor_ex", a.dim() == 2);
}

void lu_unpack(const Tensor& lu, const Tensor& pivots, bool unpacks_data, bool unpacks_pivots,
               const Tensor& permutation, const Tensor& lower, const Tensor& upper) {
  gpu::Device& device = gpu_of(lu);
  Batches batches(device, view_of(lu));
  if (unpacks_pivots) {
    const int64_t steps = std::min(lu.size(-2), lu.size(-1));
    TORCH_CHECK(pivots.dim() > 0 && pivots.size(-1) == steps, "torch.lu_unpack: Expected ", steps,
                " pivots for each matrix, but got LU_pivots of shape ", pivots.sizes());
  }
  const View packed = batches.input(view_of(lu));
  if (unpacks_pivots) {
    ops::unpack_pivots(device, batches.input(view_of(pivots), 1),
                       batches.output(view_of(permutation)));
  }
  if (unpacks_data) {
    ops::unpack_triangles(device, packed, batches.output(view_of(lower)),
                          batches.output(view_of(upper)));
  }
  batches.finish();
}

void lu(const Tensor& a, bool pivot, const Tensor& permutation, const Tensor& lower,
        const Tensor& upper) {
  at::DimVector sizes(a.sizes().slice(0, a.dim() - 2));
  const Tensor info = empty(sizes, a.options().dtype(at::kInt));
  sizes.push_back(std::min(a.size(-2), a.size(-1)));
  const Tensor pivots = empty(sizes, info.options());
  const Tensor packed = empty_column_major(a.sizes(), a.options());
  lu_factor_ex(a, pivot, false, packed, pivots, info);
  lu_unpack(packed, pivots, true, pivot, permutation, lower, upper);
}

// X A = B is A^T X^T = B^T.
void solve_factored(const Tensor& lu, const Tensor& pivots, const View& b, bool left, bool adjoint,
                    const View& x) {
  gpu::Device& device = gpu_for(lu);
  Batches batches(device, x);
  ops::lu_solve(device, {batches.input(view_of(lu)), batches.input(view_of(pivots), 1)},
                {.is_transposed = adjoint == left, .is_conjugated = adjoint},
                transposed_unless(left, batches.input(b)),
                transposed_unless(left, batches.output(x)));
  batches.finish();
}

void lu_solve(const Tensor& lu, const Tensor& pivots, const Tensor& b, bool left, bool adjoint,
              const Tensor& x) {
  solve_factored(lu, pivots, view_of(b), left, adjoint, view_of(x));
}

void solve_ex(const Tensor& a, const Tensor& b, bool left, bool checks, const Tensor& x,
              const Tensor& lu, const Tensor& pivots, const Tensor& info) {
  gpu::Device& device = gpu_for(a);
  const bool is_vector = at::native::linalg_solve_is_vector_rhs(a, b);
  const auto as_matrix = [&](const Tensor& tensor) {
    const View view = view_of(tensor);
    return is_vector ? view.unsqueezed(view.rank()) : view;
  };
  const IntArrayRef batch = x.sizes().slice(0, x.dim() - (is_vector ? 1 : 2));
  if (left && batch == a.sizes().slice(0, a.dim() - 2)) {
    Batches batches(device, view_of(a));
    ops::solve(device, batches.input(view_of(a)), batches.input(as_matrix(b)),
               batches.output(as_matrix(x)), lu_outputs(batches, lu, pivots),
               batches.output(view_of(info), 0));
    batches.finish();
  } else {
    lu_factor_ex(a, true, false, lu, pivots, info);
    solve_factored(lu, pivots, as_matrix(b), left, false, as_matrix(x));
  }
  if (checks) check_errors(info, "torch.linalg.solve_ex", a.dim() == 2);
}

void inv_ex(const Tensor& a, bool checks, const Tensor& inverse, const Tensor& info) {
  gpu::Device& device = gpu_for(a);
  Batches batches(device, view_of(a));
  ops::invert(device, batches.input(view_of(a)), batches.output(view_of(inverse)),
              batches.output(view_of(info), 0));
  batches.finish();
  if (checks) check_errors(info, "linalg.inv_ex", a.dim() == 2);
}

void find_determinant(const Tensor& a, const Tensor& value, const std::optional<View>& log_modulus,
                      const Tensor& lu, const Tensor& pivots) {
  gpu::Device& device = gpu_for(a);
  Batches batches(device, view_of(a));
  ops::Determinant result{batches.output(view_of(value), 0)};
  if (log_modulus) result.log_modulus = batches.output(*log_modulus, 0);
  // PyTorch's derivatives take the factors of a contiguous real matrix to be those of its
  // transpose.
  const bool is_kept = !a.is_contiguous() || a.is_complex();
  ops::determinant(device, transposed_unless(is_kept, batches.input(view_of(a))), result,
                   lu_outputs(batches, lu, pivots));
  batches.finish();
}

void det(const Tensor& a, const Tensor& value, const Tensor& lu, const Tensor& pivots) {
  find_determinant(a, value, std::nullopt, lu, pivots);
}

void slogdet(const Tensor& a, const Tensor& sign, const Tensor& log_modulus, const Tensor& lu,
             const Tensor& pivots) {
  find_determinant(a, sign, view_of(log_modulus), lu, pivots);
}

// Triangular solves

// `form` says how to read `a`, in place of its view.
void solve_triangle(const Tensor& a, ops::Triangle form, bool transposes, const Tensor& b,
                    bool left, const Tensor& x) {
  gpu::Device& device = gpu_for(a);
  Batches batches(device, view_of(x));
  form.view = batches.input(view_of(a));
  ops::solve_triangular(device, transposes == left ? form.transposed() : form,
                        transposed_unless(left, batches.input(view_of(b))),
                        transposed_unless(left, batches.output(view_of(x))));
  batches.finish();
}

void triangular_solve(const Tensor& b, const Tensor& a, bool upper, bool transpose, bool unit,
                      const Tensor& x, const Tensor& copy_of_a) {
  solve_triangle(a, {{}, upper, unit}, transpose, b, true, x);
  copy_of_a.copy_(a);
}

// This operator is handed lazy conjugates and negations.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left, bool unit) {
  at::native::checkInputsSolver(a, b, left, "linalg.solve_triangular");
  const auto [sizes, sizes_of_a] = at::native::_linalg_broadcast_batch_dims(b, a);
  const bool is_row_major = a.is_conj() && a.expand(sizes_of_a).mT().is_contiguous();
  Tensor x = is_row_major ? empty(sizes, a.options()) : empty_column_major(sizes, a.options());
  solve_triangle(a.resolve_neg(), {{}, upper, unit, a.is_conj() && !a.is_neg()}, false,
                 b.to(a.scalar_type()).resolve_conj().resolve_neg(), left, x);
  return x;
}

Tensor& solve_triangular_out(const Tensor& a, const Tensor& b, bool upper, bool left, bool unit,
                             Tensor& out) {
  const Tensor x = solve_triangular(a, b, upper, left, unit);
  prepare_out(out, x.sizes(), x.strides(), x.options());
  return out.copy_(x);
}

// QR

void qr(const Tensor& a, std::string_view mode, const Tensor& q, const Tensor& r) {
  gpu::Device& device = gpu_for(a);
  Batches batches(device, view_of(a));
  ops::qr(device, batches.input(view_of(a)),
          mode == "r" ? std::nullopt : std::optional(batches.output(view_of(q))),
          batches.output(view_of(r)));
  batches.finish();
}

void geqrf_in_place(const Tensor& a, const Tensor& tau) {
  gpu::Device& device = gpu_for(a);
  Batches batches(device, view_of(a));
  const View factors = batches.in_place(view_of(a));
  ops::geqrf(device, factors, factors, batches.output(view_of(tau), 1));
  batches.finish();
}

Tensor& orgqr_in_place(Tensor& q, const Tensor& tau) {
  gpu::Device& device = gpu_for(q);
  Batches batches(device, view_of(q));
  ops::orgqr(device, batches.input(view_of(q)), batches.input(view_of(tau), 1),
             batches.output(view_of(q)));
  batches.finish();
  return q;
}

void ormqr_in_place(const Tensor& factors, const Tensor& tau, const Tensor& c, bool left,
                    bool adjoint) {
  gpu::Device& device = gpu_for(c);
  Batches batches(device, view_of(c));
  ops::ormqr(device, batches.input(view_of(factors)), batches.input(view_of(tau), 1),
             {left, adjoint}, batches.in_place(view_of(c)));
  batches.finish();
}

Tensor matrix_exp(const Tensor& a) {
  at::native::squareCheckInputs(a, "linalg.matrix_exp");
  at::native::checkFloatingOrComplex(a, "linalg.matrix_exp");
  if (a.size(-1) == 1) return a.exp().contiguous();
  Tensor out = empty(a.sizes(), a.options());
  Batches batches(gpu_of(a), view_of(a));
  ops::matrix_exp(gpu_of(a), batches.input(view_of(a)), batches.output(view_of(out)));
  batches.finish();
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  using namespace at::meta;
  add_structured<structured_linalg_cholesky_ex, 2>(
      library, {"linalg_cholesky_ex", "linalg_cholesky_ex.L"}, cholesky_ex);
  add_structured<structured_linalg_lu_factor_ex, 3>(
      library, {"linalg_lu_factor_ex", "linalg_lu_factor_ex.out"}, lu_factor_ex);
  add_structured<structured_linalg_lu, 3>(library, {"linalg_lu", "linalg_lu.out"}, lu);
  add_structured<structured_lu_unpack, 3>(library, {"lu_unpack", "lu_unpack.out"}, lu_unpack);
  add_structured<structured_linalg_lu_solve>(library, {"linalg_lu_solve", "linalg_lu_solve.out"},
                                             lu_solve);
  add_structured<structured__linalg_solve_ex, 4>(
      library, {"_linalg_solve_ex", "_linalg_solve_ex.result"}, solve_ex);
  add_structured<structured_linalg_inv_ex, 2>(library, {"linalg_inv_ex", "linalg_inv_ex.inverse"},
                                              inv_ex);
  add_structured<structured__linalg_det, 3>(library, {"_linalg_det", "_linalg_det.result"}, det);
  add_structured<structured__linalg_slogdet, 4>(
      library, {"_linalg_slogdet", "_linalg_slogdet.sign"}, slogdet);
  add_structured<structured_triangular_solve, 2>(
      library, {"triangular_solve", "triangular_solve.X"}, triangular_solve);
  add_structured<structured_linalg_qr, 2>(library, {"linalg_qr", "linalg_qr.out"}, qr);
  add_kernel(library, "linalg_solve_triangular", solve_triangular);
  add_kernel(library, "linalg_solve_triangular.out", solve_triangular_out);
  add_kernel(library, "_cholesky_solve_helper", cholesky_solve);
  add_kernel(library, "linalg_matrix_exp", matrix_exp);
  add_kernel(library, "_linalg_check_errors", check_errors);

  // For these, ATen checks the arguments and makes a dense copy, on which a stub works.
  namespace native = at::native;
  native::cholesky_stub.set_privateuse1_dispatch_ptr(cholesky_in_place);
  native::cholesky_inverse_stub.set_privateuse1_dispatch_ptr(cholesky_inverse_in_place);
  native::geqrf_stub.set_privateuse1_dispatch_ptr(geqrf_in_place);
  native::orgqr_stub.set_privateuse1_dispatch_ptr(orgqr_in_place);
  native::ormqr_stub.set_privateuse1_dispatch_ptr(ormqr_in_place);
#if __has_include(<ATen/ops/cholesky_native.h>)
  add_kernel(library, "cholesky", native::cholesky);
  add_kernel(library, "cholesky.out", native::cholesky_out);
#endif
  add_kernel(library, "cholesky_inverse", native::cholesky_inverse);
  add_kernel(library, "cholesky_inverse.out", native::cholesky_inverse_out);
  add_kernel(library, "geqrf", native::geqrf);
  add_kernel(library, "geqrf.a", native::geqrf_out);
  add_kernel(library, "linalg_householder_product", native::linalg_householder_product);
  add_kernel(library, "linalg_householder_product.out", native::linalg_householder_product_out);
  add_kernel(library, "ormqr", native::ormqr);
  add_kernel(library, "ormqr.out", native::ormqr_out);
}

}  // namespace pumice::aten
