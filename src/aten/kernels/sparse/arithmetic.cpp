// Sums, elementwise products and masks of sparse tensors.
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/result_type.h>
#include <c10/util/accumulate.h>

#include "aten/kernels/sparse/entries.h"

// PyTorch exports this device-neutral function, but does not install its header.
namespace at::native {
// NOLINTNEXTLINE(bugprone-reserved-identifier)
TORCH_API Tensor& _mul_dense_sparse_out(const Tensor& dense, const Tensor& sparse, Tensor& out);
}  // namespace at::native

namespace pumice::aten {
namespace {

at::ScalarType common_type(const Tensor& self, const Tensor& other, const Tensor& out) {
  const at::ScalarType dtype = at::result_type(self, other);
  TORCH_CHECK(c10::canCast(dtype, out.scalar_type()), "Can't convert result type ", dtype,
              " to output ", out.scalar_type());
  return dtype;
}

void check_same_sparse_dims(const char* name, const Tensor& self, const Tensor& other) {
  TORCH_CHECK(self.sparse_dim() == other.sparse_dim(), name,
              ": expected both tensors to have the same number of sparse dimensions, but got ",
              self.sparse_dim(), " and ", other.sparse_dim());
}

void check_same_sizes(const char* name, const Tensor& self, const Tensor& other) {
  TORCH_CHECK(self.sizes() == other.sizes(), name, ": operands have incompatible sizes ",
              self.sizes(), " and ", other.sizes(), ", and a sparse tensor is not broadcast");
}

IntArrayRef sparse_sizes(const Tensor& coo) { return coo.sizes().slice(0, coo.sparse_dim()); }

Tensor scaled(const Tensor& values, const at::Scalar& alpha) {
  if (alpha.equal(1)) return values;
  return values.new_zeros({}).add(values, alpha);  // which, unlike mul, keeps a bool
}

// The inverse of coo_of, for an unbatched CSR or CSC tensor.
Tensor compressed_like(const Tensor& like, const Tensor& coo) {
  const Tensor result = coo.to_sparse(like.layout());
  const auto [offsets, plain] = at::sparse_csr::getCompressedPlainIndices(result);
  const at::ScalarType index_type = at::sparse_csr::getIndexDtype(like);
  return at::_sparse_compressed_tensor_unsafe(offsets.to(index_type), plain.to(index_type),
                                              result.values(), result.sizes(), result.options());
}

// Only where the result must be coalesced does this sort, or wait for the device. So gradients
// accumulate cheaply, until they have more entries than places.
Tensor add_coo(const Tensor& self, const Tensor& other, const at::Scalar& alpha,
               at::ScalarType dtype) {
  const Tensor terms = scaled(other._values().to(dtype), alpha);
  if (self._nnz() == 0) return with_values(other, terms.clone());
  if (other._nnz() == 0) return with_values(self, self._values().to(dtype, false, /*copy=*/true));
  check_same_sparse_dims("add", self, other);
  const Tensor sum = make_coo(at::cat({self._indices(), other._indices()}, 1),
                              at::cat({self._values().to(dtype), terms}), self.sizes(), false);
  const bool is_crowded = sum._nnz() > c10::multiply_integers(sparse_sizes(sum));
  return is_crowded || (self.is_coalesced() && other.is_coalesced()) ? sum.coalesce() : sum;
}

Tensor add_compressed(const Tensor& self, const Tensor& other, const at::Scalar& alpha,
                      at::ScalarType dtype) {
  const auto [offsets, plain] = at::sparse_csr::getCompressedPlainIndices(self);
  const auto [other_offsets, other_plain] = at::sparse_csr::getCompressedPlainIndices(other);
  if (self.values().sizes() == other.values().sizes() && plain.equal(other_plain) &&
      offsets.equal(other_offsets)) {
    return with_values(self, self.values().to(dtype).add(other.values().to(dtype), alpha));
  }
  if (offsets.dim() > 1 || self.layout() == at::kSparseBsr || self.layout() == at::kSparseBsc) {
    fail<Unsupported>("batches or blocks with different indices are not added on the device");
  }
  return compressed_like(self, add_coo(coo_of(self), coo_of(other), alpha, dtype));
}

Tensor& add_out(const Tensor& self, const Tensor& other, const at::Scalar& alpha, Tensor& out) {
  const at::ScalarType dtype = common_type(self, other, out);
  check_same_sizes("add", self, other);
  if (is_any_sparse(self) && is_any_sparse(other)) {
    TORCH_CHECK(self.layout() == other.layout(),
                "add: expected tensors of one sparse layout, but got ", self.layout(), " and ",
                other.layout());
    assign_sparse(out, (self.is_sparse() ? add_coo : add_compressed)(self, other, alpha, dtype));
    return out;
  }
  TORCH_CHECK(!is_any_sparse(out), "add: a sum with a dense tensor needs a dense output, but got ",
              out.layout());
  at::native::resize_output(out, self.sizes());
  at::assert_no_internal_overlap(out);
  if (is_any_sparse(self)) {
    const Tensor sum = scaled(other.to(dtype), alpha).clone();
    add_entries(sum, coo_of(self), 1);
    return out.copy_(sum);
  }
  if (out.scalar_type() != dtype) {
    const Tensor sum = self.to(dtype, false, /*copy=*/true);
    add_entries(sum, coo_of(other), alpha);
    return out.copy_(sum);
  }
  if (!out.is_same(self)) out.copy_(self);
  add_entries(out, coo_of(other), alpha);
  return out;
}

// The entries that both have. Only dense dimensions are broadcast.
Tensor mul_coo(const Tensor& self, const Tensor& other) {
  TORCH_CHECK(self.dim() == other.dim() && sparse_sizes(self) == sparse_sizes(other),
              "mul: expected sparse tensors with the same sparse dimensions, but got sizes ",
              self.sizes(), " and ", other.sizes());
  const Tensor left = self.coalesce();
  const Lookup right = look_up(other, left._indices());
  const Tensor kept = right.is_found.nonzero().t();
  const Tensor values = gather_entries(left._values().mul(right.values), kept);
  at::DimVector sizes(sparse_sizes(self));
  sizes.append(values.sizes().begin() + 1, values.sizes().end());
  return make_coo(left._indices().index_select(1, kept[0]), values, sizes, true);
}

Tensor& mul_out(const Tensor& self, const Tensor& other, Tensor& out) {
  common_type(self, other, out);
  TORCH_CHECK(out.is_sparse() && (self.is_sparse() || other.is_sparse()),
              "mul: expected a sparse output for a sparse operand, and for no other");
  const auto is_factor = [](const Tensor& tensor) {
    return !tensor.is_sparse() || tensor.dim() == 0;
  };
  if (!is_factor(self) && !is_factor(other)) {
    assign_sparse(out, mul_coo(self, other));
    return out;
  }
  const bool is_self_sparse = !other.is_sparse() || !is_factor(self);
  const Tensor& sparse = is_self_sparse ? self : other;
  const Tensor dense = (is_self_sparse ? other : self).to_dense();
  // ATen indexes the dense tensor, where a negative index would count from the end.
  if (dense.dim() > sparse.dense_dim()) check_indices(sparse);
  return at::native::_mul_dense_sparse_out(dense, sparse, out);
}

Tensor sparse_mask(const Tensor& self, const Tensor& mask) {
  TORCH_CHECK(is_any_sparse(mask), "sparse_mask: expected a sparse mask, but got ", mask.layout());
  check_same_sizes("sparse_mask()", self, mask);
  if (self.is_same(mask)) return self;
  const Tensor places = coo_of(mask);
  if (!is_any_sparse(self)) return with_values(mask, gather_entries(self, places._indices()));
  const Tensor source = coo_of(self);
  if (source._nnz() == 0 || places._nnz() == 0) {
    return with_values(mask, source._values().new_zeros(places._values().sizes()));
  }
  check_same_sparse_dims("sparse_mask()", source, places);
  return with_values(mask, look_up(source, places._indices()).values);
}

// Keeps the entries of `self`, but zeroes those that the mask lacks.
Tensor sparse_mask_projection(const Tensor& self, const Tensor& mask, bool accumulate_matches) {
  check_same_sizes("_sparse_mask_projection()", self, mask);
  const Tensor values = self._values();
  if (self._nnz() == 0 || mask._nnz() == 0)
    return with_values(self, values.new_zeros(values.sizes()));
  check_same_sparse_dims("_sparse_mask_projection()", self, mask);
  const Tensor ones = values.new_ones({mask._nnz()}, at::kInt);
  const Lookup matches = look_up(
      make_coo(mask._indices(), ones, sparse_sizes(mask), mask.is_coalesced()), self._indices());
  const Tensor kept = values.masked_fill(per_entry(matches.is_found.logical_not(), values), 0);
  if (accumulate_matches) kept.mul_(per_entry(matches.values, values).to(values.scalar_type()));
  return with_values(self, kept);
}

Tensor sum_backward(const Tensor& gradient, const Tensor& self, IntArrayRef dims) {
  const Tensor input = self.coalesce();
  const auto is_summed = at::dim_list_to_bitset(dims, input.dim());
  std::vector<Tensor> kept{input._indices().narrow(0, 0, 0)};
  for (int64_t dim = 0; dim < input.sparse_dim(); ++dim) {
    if (!is_summed[dim]) kept.push_back(input._indices().narrow(0, dim, 1));
  }
  const Tensor indices = at::cat(kept);
  Tensor values = gradient.is_sparse() && gradient.sparse_dim() == indices.size(0)
                      ? look_up(gradient, indices).values
                      : gather_entries(gradient.to_dense(), indices);
  for (int64_t dim = input.sparse_dim(); dim < input.dim(); ++dim) {
    if (is_summed[dim]) values = values.unsqueeze(dim - input.sparse_dim() + 1);
  }
  return with_values(input, values.expand(input._values().sizes()).contiguous());
}

// Entries that differ only in the summed dimensions become duplicates, which coalescing adds up.
Tensor sum_csr(const Tensor& self, IntArrayRef dims, bool keepdim,
               std::optional<at::ScalarType> dtype) {
  TORCH_CHECK(keepdim, "reduction operations on CSR tensors with keepdim=False is unsupported");
  TORCH_CHECK(self.layout() == at::kSparseCsr && self.dim() == 2,
              "sum: expected a CSR matrix, but got a ", self.layout(), " tensor of size ",
              self.sizes());
  check_indices(self);
  const auto is_summed = at::dim_list_to_bitset(dims, 2);
  const Tensor indices = coo_of(self)._indices();
  at::DimVector sizes(self.sizes());
  for (int64_t dim = 0; dim < 2; ++dim) {
    if (!is_summed[dim] && !dims.empty()) continue;
    indices[dim].zero_();
    sizes[dim] = 1;
  }
  Tensor values = self.values().to(dtype.value_or(self.scalar_type()));
  if (c10::isIntegralType(values.scalar_type(), /*includeBool=*/true))
    values = values.to(at::kLong);
  return compressed_like(self, make_coo(indices, values, sizes, false));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  add_kernel(library, "add.out", add_out);
  add_kernel(library, "mul.out", mul_out);
  add_kernel(library, "sparse_mask", sparse_mask);
  add_kernel(library, "_sparse_mask_projection", sparse_mask_projection);
  add_kernel(library, "_sparse_sum_backward", sum_backward);
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  add_kernel(library, "add.out", add_out);
  add_kernel(library, "sparse_mask", sparse_mask);
  add_kernel(library, "_sparse_csr_sum.dim_dtype", sum_csr);
}

}  // namespace pumice::aten
