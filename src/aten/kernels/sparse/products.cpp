// Matrix products with one sparse operand, and products that are sampled at a sparse matrix's
// entries. A batch is one block-diagonal matrix.
#include "ops/sparse/products.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/cat.h>
#include <c10/util/accumulate.h>

#include "aten/kernels/indexing/selection.h"
#include "aten/kernels/sparse/entries.h"

namespace pumice::aten {
namespace {

using ops::Combine;

struct Csr {
  Tensor offsets;
  Tensor columns;
  Tensor values;

  ops::CsrMatrix views() const { return {view_of(offsets), view_of(columns), view_of(values)}; }
};

// Each entry's row and column in the block-diagonal matrix.
std::pair<Tensor, Tensor> rows_and_columns(const Tensor& coo) {
  const int64_t batch_dims = coo.dim() - 2;
  const Tensor indices = coo._indices();
  const Tensor last = indices.slice(0, -1);
  at::DimVector sizes(coo.sizes());
  sizes[batch_dims] = sizes.back();
  return {keys_of(indices.slice(0, 0, -1), coo.sizes()),
          keys_of(batch_dims == 0 ? last : at::cat({indices.slice(0, 0, -2), last}), sizes)};
}

int64_t row_count(const Tensor& matrices) {
  return c10::multiply_integers(matrices.sizes().slice(0, matrices.dim() - 1));
}

// The rows of a batch of dense matrices, as one contiguous matrix.
Tensor stacked(const Tensor& matrices) {
  return materialized(matrices).view({row_count(matrices), matrices.size(-1)});
}

// Duplicates need not be merged, so this never waits for the device.
Csr csr_of(const Tensor& sparse) {
  if (sparse.layout() == at::kSparseCsr && sparse.dim() == 2) {
    check_compressed(sparse);
    return {sparse.crow_indices().contiguous(), sparse.col_indices().contiguous(),
            materialized(sparse.values())};
  }
  const Tensor coo = coo_of(sparse);
  const auto [rows, columns] = rows_and_columns(coo);
  const bool is_int32 = std::in_range<int32_t>(coo._nnz());
  if (coo.is_coalesced()) {
    return {offsets_of(rows, row_count(coo), is_int32), columns, materialized(coo._values())};
  }
  const auto [sorted, order] = rows.sort(/*stable=*/true, 0, false);
  return {offsets_of(sorted, row_count(coo), is_int32), columns.index_select(0, order),
          gather_entries(coo._values(), order.unsqueeze(0))};
}

void check_same_dtype(const char* name, const Tensor& first, const Tensor& second) {
  TORCH_CHECK(first.dtype() == second.dtype(), name, ": expected operands of one dtype, but got ",
              first.dtype(), " and ", second.dtype());
}

void check_factors(const char* name, const Tensor& a, const Tensor& b, int64_t rank) {
  TORCH_CHECK(a.dim() == rank && b.dim() == rank, name, ": expected ", rank,
              "-D operands, but got ", a.dim(), "-D and ", b.dim(), "-D");
  for (const Tensor& operand : {a, b}) {
    TORCH_CHECK(!is_any_sparse(operand) || operand.dense_dim() == 0, name,
                ": scalar values expected, got ", operand.dense_dim(), "D values");
  }
  TORCH_CHECK(
      a.size(-1) == b.size(-2) && a.sizes().slice(0, rank - 2) == b.sizes().slice(0, rank - 2),
      name, ": mat1 and mat2 shapes cannot be multiplied (", a.sizes(), " and ", b.sizes(), ")");
  check_same_dtype(name, a, b);
}

// `dtype` is the operands', or the one that they are computed in.
Tensor product(const Tensor& a, const Tensor& b, at::ScalarType dtype) {
  if (is_any_sparse(a) == is_any_sparse(b)) {
    fail<Unsupported>("a product on the device has one sparse operand and one dense");
  }
  if (is_any_sparse(b)) return product(b.mT(), a.mT(), dtype).mT().contiguous();
  at::DimVector sizes(a.sizes());
  sizes.back() = b.size(-1);
  Tensor out = empty(sizes, b.options().dtype(dtype));
  ops::spmm(gpu_of(b), csr_of(a).views(), view_of(stacked(b)), view_of(stacked(out)));
  return out;
}

// beta * addend + alpha * sums, rounded once. A beta of 0 also hides the addend's NaNs.
Tensor blended(const Tensor& addend, const Tensor& sums, const at::Scalar& beta,
               const at::Scalar& alpha) {
  if (!alpha.equal(1)) sums.mul_(alpha);
  const Tensor expanded = addend.expand(sums.sizes());
  if (!beta.equal(0)) sums.add_(expanded, beta);
  return sums.to(addend.scalar_type());
}

template <int64_t kRank>
Tensor mm(const Tensor& a, const Tensor& b) {
  check_factors(kRank == 2 ? "mm" : "bmm", a, b, kRank);
  return product(a, b, a.scalar_type());
}

template <int64_t kRank>
Tensor addmm(const Tensor& self, const Tensor& a, const Tensor& b, const at::Scalar& beta,
             const at::Scalar& alpha) {
  const char* name = kRank == 2 ? "addmm" : "baddbmm";
  check_factors(name, a, b, kRank);
  check_same_dtype(name, self, a);
  if (is_any_sparse(self)) fail<Unsupported>("a product on the device is added to a dense tensor");
  return blended(self, product(a, b, at::toOpMathType(a.scalar_type())), beta, alpha);
}

Tensor addmv(const Tensor& self, const Tensor& matrix, const Tensor& vector, const at::Scalar& beta,
             const at::Scalar& alpha) {
  TORCH_CHECK(
      self.dim() <= 1 && vector.dim() == 1 && !is_any_sparse(self) && !is_any_sparse(vector),
      "addmv: expected dense vectors, but got sizes ", self.sizes(), " and ", vector.sizes());
  return addmm<2>(self.unsqueeze(-1), matrix, vector.unsqueeze(1), beta, alpha).squeeze(1);
}

// The entries of a @ b.mT() that `pattern` has, in the dtype that they are computed in.
Tensor sampled_product(const Tensor& pattern, const Tensor& a, const Tensor& b) {
  const auto [rows, columns] = rows_and_columns(coo_of(pattern));
  Tensor out = empty(rows.sizes(), a.options().dtype(at::toOpMathType(a.scalar_type())));
  ops::sddmm(gpu_of(a), view_of(rows), view_of(columns), view_of(stacked(a)), view_of(stacked(b)),
             view_of(out));
  return out;
}

// The same matrix for each of `batches`.
Tensor repeated(const Tensor& csr, IntArrayRef batches) {
  const auto repeat = [&](IntArrayRef sizes) {
    at::DimVector all(batches);
    all.append(sizes.begin(), sizes.end());
    return all;
  };
  const auto copies = [&](const Tensor& part) { return part.expand(repeat(part.sizes())); };
  return at::_sparse_compressed_tensor_unsafe(
      copies(csr.crow_indices()).contiguous(), copies(csr.col_indices()).contiguous(),
      copies(csr.values()), repeat(csr.sizes()), csr.options());
}

Tensor sampled_addmm(const Tensor& self, const Tensor& a, const Tensor& b, const at::Scalar& beta,
                     const at::Scalar& alpha) {
  TORCH_CHECK(self.layout() == at::kSparseCsr && self.dense_dim() == 0,
              "sampled_addmm: Expected self to have sparse csr layout and scalar values, but got ",
              self.layout());
  TORCH_CHECK(!is_any_sparse(a) && !is_any_sparse(b),
              "sampled_addmm: Expected mat1 and mat2 to have strided layout");
  check_factors("sampled_addmm", a, b, std::max<int64_t>(a.dim(), 2));
  check_same_dtype("sampled_addmm", self, a);
  at::DimVector sizes(a.sizes());
  sizes.back() = b.size(-1);
  const Tensor pattern =
      self.dim() == 2 && a.dim() > 2 ? repeated(self, a.sizes().slice(0, a.dim() - 2)) : self;
  TORCH_CHECK(pattern.sizes() == IntArrayRef(sizes), "sampled_addmm: self has size ", self.sizes(),
              ", but the product of mat1 and mat2 has size ", IntArrayRef(sizes));
  const Tensor sums = sampled_product(pattern, a, b.mT());
  return with_values(pattern, blended(pattern.values().flatten(), sums, beta, alpha));
}

Tensor& sampled_addmm_out(const Tensor& self, const Tensor& a, const Tensor& b,
                          const at::Scalar& beta, const at::Scalar& alpha, Tensor& out) {
  check_same_dtype("sampled_addmm", self, out);
  assign_sparse(out, sampled_addmm(self, a, b, beta, alpha));
  return out;
}

Combine checked_reduction(const Tensor& self, const Tensor& dense, std::string_view reduce) {
  TORCH_CHECK(self.layout() == at::kSparseCsr && !is_any_sparse(dense),
              "sparse_mm_reduce: expect self to be SparseCsr and other to be Strided, got ",
              self.layout(), " and ", dense.layout());
  check_factors("sparse_mm_reduce", self, dense, 2);
  TORCH_CHECK(self.is_floating_point(),
              "sparse_mm_reduce: expected floating-point operands, but got ", self.scalar_type());
  const Combine combine = combine_called(reduce);
  TORCH_CHECK(combine != Combine::kProduct,
              "sparse_mm_reduce: reduce type of prod has not been enabled.");
  return combine;
}

// The divisors of a mean, as a column.
Tensor row_lengths(const Tensor& csr) {
  return csr.crow_indices().diff().clamp_min_(1).unsqueeze(1);
}

// The second result is the entry that gave each extremum.
std::tuple<Tensor, Tensor> mm_reduce(const Tensor& self, const Tensor& dense,
                                     std::string_view reduce) {
  const Combine combine = checked_reduction(self, dense, reduce);
  const at::ScalarType dtype = self.scalar_type();
  const at::TensorOptions index_options = self.col_indices().options();
  if (combine == Combine::kSum) return {product(self, dense, dtype), empty({0}, index_options)};
  if (combine == Combine::kMean) {
    const Tensor sums = product(self, dense, at::toOpMathType(dtype));
    return {sums.div_(row_lengths(self)).to(dtype), empty({0}, index_options)};
  }
  const Tensor out = empty({self.size(0), dense.size(1)}, dense.options());
  const Tensor winners = empty(out.sizes(), index_options);
  ops::spmm_extremum(gpu_of(dense), csr_of(self).views(), view_of(stacked(dense)), combine,
                     view_of(out), view_of(winners));
  return {out, winners};
}

using Wanted = std::array<bool, 2>;
using Gradients = std::pair<Tensor, Tensor>;  // of the sparse matrix's values, and of the dense one

Gradients sum_backward(const Tensor& self, const Tensor& dense, const Tensor& gradient,
                       Wanted wanted) {
  const at::ScalarType dtype = gradient.scalar_type();
  return {wanted[0] ? sampled_product(self, gradient, dense.to(dtype)) : Tensor(),
          wanted[1] ? product(self.to(dtype).t(), gradient, dtype) : Tensor()};
}

Gradients extremum_backward(const Tensor& self, const Tensor& dense, const Tensor& gradient,
                            const Tensor& winners, Wanted wanted) {
  const int64_t entries = self._nnz();
  Gradients sums{wanted[0] ? gradient.new_zeros({entries}) : Tensor(),
                 wanted[1] ? gradient.new_zeros(dense.sizes()) : Tensor()};
  if (entries == 0) return sums;
  const Tensor is_empty = winners.eq(entries);
  const Tensor chosen = winners.clamp_max(entries - 1).to(at::kLong);
  const Tensor rows = self.col_indices().take(chosen).to(at::kLong);
  const auto terms = [&](const Tensor& factors) {
    return gradient.mul(factors).masked_fill_(is_empty, 0);
  };
  if (wanted[0]) sums.first.index_add_(0, chosen.flatten(), terms(dense.gather(0, rows)).flatten());
  if (wanted[1]) sums.second.scatter_add_(0, rows, terms(self.values().take(chosen)));
  return sums;
}

std::tuple<Tensor, Tensor> mm_reduce_backward(const Tensor& self, const Tensor& gradient,
                                              const Tensor& dense, std::string_view reduce,
                                              const Tensor& winners, Wanted wanted) {
  const Combine combine = checked_reduction(self, dense, reduce);
  TORCH_CHECK(gradient.sizes() == IntArrayRef({self.size(0), dense.size(1)}),
              "sparse_mm_reduce: the gradient has size ", gradient.sizes(), ", unlike the product");
  const at::ScalarType dtype = self.scalar_type();
  Tensor shares = gradient.to(combine == Combine::kSum ? dtype : at::toOpMathType(dtype));
  if (combine == Combine::kMean) shares = shares.div(row_lengths(self));
  const auto [of_values, of_dense] = combine == Combine::kSum || combine == Combine::kMean
                                         ? sum_backward(self, dense, shares, wanted)
                                         : extremum_backward(self, dense, shares, winners, wanted);
  return {wanted[0] ? with_values(self, of_values.to(dtype)) : Tensor(),
          wanted[1] ? of_dense.to(dtype) : Tensor()};
}

// Registers a function that returns a dense tensor, with its out= form and any in-place one.
template <class... Rest>
void add_forms(torch::Library& library, Tensor (*function)(const Tensor&, Rest...),
               const char* functional, const char* out_name, const char* in_place = nullptr) {
  add_kernel(library, functional, function);
  add_kernel(library, out_name, [=](const Tensor& self, Rest... rest, Tensor& out) -> Tensor& {
    if (is_any_sparse(out)) fail<Unsupported>("a product on the device is dense");
    const Tensor result = function(self, rest...);
    prepare_out(out, result.sizes(), {}, result.options());
    return out.copy_(result);
  });
  if (in_place == nullptr) return;
  add_kernel(library, in_place, [=](Tensor& self, Rest... rest) -> Tensor& {
    const Tensor result = function(self, rest...);
    TORCH_CHECK(self.sizes() == result.sizes(), in_place, ": self has size ", self.sizes(),
                ", but the product has size ", result.sizes());
    return self.copy_(result);
  });
}

void add_products(torch::Library& library) {
  add_forms(library, mm<2>, "mm", "mm.out");
  add_forms(library, mm<3>, "bmm", "bmm.out");
  add_forms(library, addmm<2>, "addmm", "addmm.out", "addmm_");
  add_forms(library, addmm<3>, "baddbmm", "baddbmm.out", "baddbmm_");
  add_forms(library, addmv, "addmv", "addmv.out", "addmv_");
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) { add_products(library); }

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  add_products(library);
  add_kernel(library, "sparse_sampled_addmm", sampled_addmm);
  add_kernel(library, "sparse_sampled_addmm.out", sampled_addmm_out);
  add_kernel(library, "_sparse_mm_reduce_impl", mm_reduce);
  add_kernel(library, "_sparse_mm_reduce_impl_backward", mm_reduce_backward);
}

}  // namespace pumice::aten
