// Least squares, and the tolerances by which pinv and matrix_rank judge a rank.
#include <ATen/ExpandUtils.h>
#include <ATen/TensorOperators.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/_linalg_check_errors.h>
#include <ATen/ops/_linalg_svd.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/linalg_matrix_rank_native.h>
#include <ATen/ops/linalg_pinv_native.h>
#include <ATen/ops/linalg_solve_triangular.h>

#include <cctype>
#include <limits>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"
#include "ops/gemm/complex_matmul.h"
#include "ops/linalg/core/batches.h"

namespace pumice::aten {
namespace {

bool is_single_precision(const Tensor& a) {
  return c10::toRealValueType(a.scalar_type()) == at::kFloat;
}

double epsilon_of(const Tensor& a) {
  return is_single_precision(a) ? std::numeric_limits<float>::epsilon()
                                : std::numeric_limits<double>::epsilon();
}

// What a driver does not find is left undefined.
struct LeastSquares {
  Tensor solution;
  Tensor residuals = {};
  Tensor rank = {};
  Tensor singular_values = {};
};

Tensor column_squares(const Tensor& matrices) { return matrices.abs().square().sum(-2); }

// Unlike matmul, this heeds neither autocast nor set_float32_matmul_precision. `b` has the
// broadcast batch.
Tensor product(const Tensor& a, const Tensor& b) {
  at::DimVector sizes(b.sizes());
  sizes[b.dim() - 2] = a.size(-2);
  Tensor out = empty(sizes, b.options());
  if (a.numel() == 0 || b.numel() == 0) return out.zero_();
  ops::linalg::Batches batches(gpu_of(out), view_of(out));
  ops::complex_matmul(gpu_of(out), batches.input(view_of(a)), batches.input(view_of(b)),
                      batches.output(view_of(out)),
                      {.conjugate_a = a.is_conj(), .conjugate_b = b.is_conj()});
  batches.finish();
  return out;
}

// Fails as LAPACK's gels does: for a zero on R's diagonal, unless all of R is zero. Returns which
// matrices are zero.
Tensor check_full_rank(const Tensor& r) {
  const Tensor is_zero_pivot = r.diagonal(0, -2, -1) == 0;
  Tensor is_zero = (r == 0).flatten(-2).all(-1);
  const Tensor fails = is_zero_pivot.any(-1) & is_zero.logical_not();
  const Tensor info = (is_zero_pivot.to(at::kInt).argmax(-1) + 1) * fails;
  at::_linalg_check_errors(info.to(at::kInt).reshape({-1}), "torch.linalg.lstsq", r.dim() == 2);
  return is_zero;
}

// For matrices of full rank. `b` has the broadcast batch.
LeastSquares solve_by_qr(const Tensor& a, const Tensor& b) {
  const int64_t m = a.size(-2);
  const int64_t n = a.size(-1);
  const int64_t k = std::min(m, n);
  if (k == 0) return {product(a.mH(), b), m > n ? column_squares(b) : Tensor()};

  Tensor factors;
  Tensor tau;
  std::tie(factors, tau) = (m < n ? a.mH() : a).geqrf();
  const Tensor r = factors.narrow(-2, 0, k).triu();
  const Tensor is_zero = check_full_rank(r).unsqueeze(-1).unsqueeze(-1);
  const auto times_q = [&](const Tensor& c, bool is_adjoint) {
    at::DimVector sizes(c.sizes());
    sizes.back() = k;
    const Tensor all_factors = factors.expand(sizes);
    sizes.erase(sizes.end() - 2);
    return all_factors.ormqr(tau.expand(sizes), c, /*left=*/true, is_adjoint);
  };
  if (m < n) {
    const Tensor y = at::linalg_solve_triangular(r.mH(), b, /*upper=*/false);
    return {times_q(at::constant_pad_nd(y, {0, 0, 0, n - m}), false).masked_fill(is_zero, 0)};
  }
  const Tensor y = times_q(b, true);
  return {
      at::linalg_solve_triangular(r, y.narrow(-2, 0, n), /*upper=*/true).masked_fill(is_zero, 0),
      m > n ? column_squares(y.narrow(-2, n, m - n)) : Tensor()};
}

// The solution of least norm, for any rank. A negative `rcond` stands for the unit roundoff.
LeastSquares solve_by_svd(const Tensor& a, const Tensor& b, std::optional<double> rcond,
                          bool wants_all) {
  const int64_t m = a.size(-2);
  const int64_t n = a.size(-1);
  const auto [u, s, vh] = at::_linalg_svd(a);
  const double epsilon = epsilon_of(a);
  double cutoff = rcond.value_or(epsilon * static_cast<double>(std::max(m, n)));
  if (cutoff < 0) cutoff = epsilon / 2;
  const Tensor is_dropped = s <= s.slice(-1, 0, 1) * cutoff;
  const Tensor projection = product(u.mH(), b);
  const Tensor scaled = (projection / s.unsqueeze(-1)).masked_fill(is_dropped.unsqueeze(-1), 0);
  LeastSquares found{.solution = product(vh.mH(), scaled),
                     .rank = is_dropped.logical_not().sum(-1)};
  if (!wants_all) return found;
  found.singular_values = s;
  if (m > n && !is_dropped.any().item<bool>()) {
    found.residuals = column_squares(b - product(u, projection));
  }
  return found;
}

std::string driver_of(std::optional<std::string_view> named) {
  std::string driver(named.value_or("gelsy"));
  for (char& letter : driver) {
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  TORCH_CHECK(
      driver == "gels" || driver == "gelsy" || driver == "gelsd" || driver == "gelss",
      "torch.linalg.lstsq: parameter `driver` should be one of (gels, gelsy, gelsd, gelss)");
  return driver;
}

void check_result(const Tensor& out, at::ScalarType type, const char* name) {
  TORCH_CHECK(c10::canCast(type, out.scalar_type()), "torch.linalg.lstsq: Expected ", name,
              " to be safely castable from ", type, " dtype, but got ", name, " with dtype ",
              out.scalar_type());
}

void store_result(const Tensor& result, const Tensor& out) {
  if (!result.defined()) return;
  at::native::resize_output(out, result.sizes());
  out.copy_(result);
}

std::tuple<Tensor&, Tensor&, Tensor&, Tensor&> lstsq_out(const Tensor& a, const Tensor& b,
                                                         std::optional<double> rcond,
                                                         std::optional<std::string_view> named,
                                                         Tensor& solution, Tensor& residuals,
                                                         Tensor& rank, Tensor& singular_values) {
  TORCH_CHECK(a.dim() >= 2, "torch.linalg.lstsq: input must have at least 2 dimensions.");
  TORCH_CHECK(b.dim() >= 1, "torch.linalg.lstsq: other must have at least 1 dimension.");
  TORCH_CHECK(a.scalar_type() == b.scalar_type(),
              "torch.linalg.lstsq: Expected input and other to have the same dtype, but got "
              "input's dtype ",
              a.scalar_type(), " and other's dtype ", b.scalar_type());
  TORCH_CHECK(a.dim() == b.dim() || a.dim() == b.dim() + 1,
              "torch.linalg.lstsq: input.dim() must be greater or equal to other.dim() and "
              "(input.dim() - other.dim()) <= 1");
  const bool is_vector = b.dim() == 1 || b.sizes() == a.sizes().slice(0, a.dim() - 1);
  const Tensor columns = is_vector ? b.unsqueeze(-1) : b;
  TORCH_CHECK(a.size(-2) == columns.size(-2),
              "torch.linalg.lstsq: input.size(-2) should match other.size(", is_vector ? -1 : -2,
              ")");
  const at::ScalarType real = c10::toRealValueType(a.scalar_type());
  check_result(solution, a.scalar_type(), "solution");
  check_result(residuals, real, "residuals");
  check_result(rank, at::kLong, "rank");
  check_result(singular_values, real, "singular_values");
  const std::string driver = driver_of(named);
  gpu_of(a).require(dtype_of(a.scalar_type()));

  at::DimVector sizes = at::infer_size_dimvector(a.sizes().slice(0, a.dim() - 2),
                                                 columns.sizes().slice(0, columns.dim() - 2));
  sizes.append({columns.size(-2), columns.size(-1)});
  const LeastSquares found = driver == "gels"
                                 ? solve_by_qr(a, columns.expand(sizes))
                                 : solve_by_svd(a, columns.expand(sizes), rcond, driver != "gelsy");
  store_result(is_vector ? found.solution.squeeze(-1) : found.solution, solution);
  store_result(found.residuals, residuals);
  store_result(found.rank, rank);
  store_result(found.singular_values, singular_values);
  return {solution, residuals, rank, singular_values};
}

// PyTorch keeps tolerances in float64 tensors, which a device without that dtype would have to
// send to the CPU. There, the functions below give it float32 ones.
bool needs_narrow_tolerances(const Tensor& a) {
  return a.is_privateuseone() && a.dim() >= 2 && is_single_precision(a) &&
         !gpu_of(a).capabilities().float64;
}

OptionalTensor narrow_tolerance(const Tensor& a, std::optional<double> value) {
  if (!value) return std::nullopt;
  return a.new_full({}, static_cast<float>(*value), a.options().dtype(at::kFloat));
}

// Fills in PyTorch's defaults: no absolute tolerance, and a relative one only in its absence.
std::pair<Tensor, Tensor> with_defaults(const Tensor& a, const OptionalTensor& atol,
                                        const OptionalTensor& rtol) {
  const Tensor absolute = is_given(atol) ? *atol : *narrow_tolerance(a, 0);
  if (is_given(rtol)) return {absolute, *rtol};
  const c10::SymInt size = a.sym_size(-1).max(a.sym_size(-2));
  const Tensor relative = *narrow_tolerance(a, epsilon_of(a)) * at::Scalar(size);
  return {absolute, is_given(atol) ? relative * (absolute <= 0) : relative};
}

// PyTorch's other overloads have already made tensors of their numbers.
Tensor pinv(const Tensor& a, const OptionalTensor& atol, const OptionalTensor& rtol,
            bool is_hermitian) {
  if (!needs_narrow_tolerances(a)) return at::native::linalg_pinv(a, atol, rtol, is_hermitian);
  const auto narrowed = [&](const OptionalTensor& given) {
    const bool is_wide = is_given(given) && given->dim() == 0 && given->dtype() == at::kDouble;
    return is_wide ? narrow_tolerance(a, given->item<double>()) : given;
  };
  const auto [absolute, relative] = with_defaults(a, narrowed(atol), narrowed(rtol));
  return at::native::linalg_pinv(a, absolute, relative, is_hermitian);
}

Tensor rank_by_tensors(const Tensor& a, const OptionalTensor& atol, const OptionalTensor& rtol,
                       bool is_hermitian) {
  if (!needs_narrow_tolerances(a)) {
    return at::native::linalg_matrix_rank(a, atol, rtol, is_hermitian);
  }
  const auto [absolute, relative] = with_defaults(a, atol, rtol);
  return at::native::linalg_matrix_rank(a, absolute, relative, is_hermitian);
}

Tensor rank_by_numbers(const Tensor& a, std::optional<double> atol, std::optional<double> rtol,
                       bool is_hermitian) {
  if (!needs_narrow_tolerances(a)) {
    return at::native::linalg_matrix_rank(a, atol, rtol, is_hermitian);
  }
  return rank_by_tensors(a, narrow_tolerance(a, atol), narrow_tolerance(a, rtol), is_hermitian);
}

Tensor rank_by_number(const Tensor& a, double atol, bool is_hermitian) {
  return rank_by_numbers(a, atol, 0, is_hermitian);
}

// PyTorch takes these apart before autograd, or after it in inference mode.
void add_matrix_rank(torch::Library& library) {
  library.impl("linalg_matrix_rank.atol_rtol_tensor", rank_by_tensors);
  library.impl("linalg_matrix_rank.atol_rtol_float", rank_by_numbers);
  library.impl("linalg_matrix_rank", rank_by_number);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "linalg_lstsq.out", lstsq_out);
  library.impl("linalg_pinv.atol_rtol_tensor", pinv);
  add_matrix_rank(library);
}

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) { add_matrix_rank(library); }

}  // namespace pumice::aten
