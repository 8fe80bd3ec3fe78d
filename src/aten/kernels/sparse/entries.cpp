// The functions of entries.h, and the operators that only rearrange entries: coalesce, and the
// conversions between layouts.
#include "aten/kernels/sparse/entries.h"

#include <ATen/native/DispatchStub.h>
#include <ATen/ops/_sparse_coo_tensor_with_dims_and_tensors.h>
#include <ATen/ops/_to_sparse_bsc_native.h>
#include <ATen/ops/_to_sparse_bsr_native.h>
#include <ATen/ops/_to_sparse_csc_native.h>
#include <ATen/ops/_to_sparse_csr_native.h>
#include <ATen/ops/_to_sparse_native.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/searchsorted.h>
#include <c10/util/accumulate.h>

#include <numeric>

#include "aten/kernels/indexing/selection.h"
#include "ops/sparse/indices.h"
#include "ops/sparse/products.h"

// PyTorch exports this stub, but does not install its header.
namespace at::native {
DECLARE_DISPATCH(Tensor (*)(const Tensor&, IntArrayRef), flatten_indices_stub)
}

namespace pumice::aten {
namespace {

bool is_blocked(at::Layout layout) { return layout == at::kSparseBsr || layout == at::kSparseBsc; }

// The number of rows or blocks along a compressed tensor's compressed and plain dimensions.
std::pair<int64_t, int64_t> extents_of(const Tensor& compressed) {
  const int64_t batch_dims = at::sparse_csr::numBatchDimensions(compressed);
  std::array extents{compressed.size(batch_dims), compressed.size(batch_dims + 1)};
  if (is_blocked(compressed.layout())) {
    const at::DimVector block = at::sparse_csr::getBlockSize(compressed);
    for (size_t side = 0; side < extents.size(); ++side) {
      TORCH_CHECK(block[side] > 0 && extents[side] % block[side] == 0, "a sparse tensor of size ",
                  compressed.sizes(), " cannot have blocks of size ", IntArrayRef(block));
      extents[side] /= block[side];
    }
  }
  if (at::sparse_csr::isCompressedColumn(compressed.layout())) return {extents[1], extents[0]};
  return {extents[0], extents[1]};
}

void check_shapes(const Tensor& compressed) {
  const auto [offsets, plain] = at::sparse_csr::getCompressedPlainIndices(compressed);
  const Tensor values = compressed.values();
  const int64_t batch_dims = offsets.dim() - 1;
  const int64_t block_dims = is_blocked(compressed.layout()) ? 2 : 0;
  const IntArrayRef sizes = compressed.sizes();
  bool fits = batch_dims >= 0 && compressed.dim() >= batch_dims + 2 &&
              values.dim() == compressed.dim() - 1 + block_dims;
  if (fits) {
    const IntArrayRef batches = sizes.slice(0, batch_dims);
    fits = offsets.sizes().slice(0, batch_dims) == batches &&
           offsets.size(-1) == extents_of(compressed).first + 1 &&
           values.sizes().slice(0, batch_dims) == batches &&
           values.sizes().slice(0, batch_dims + 1) == plain.sizes() &&
           values.sizes().slice(batch_dims + 1 + block_dims) == sizes.slice(batch_dims + 2);
  }
  TORCH_CHECK(fits, "a ", compressed.layout(), " tensor of size ", sizes,
              " cannot have compressed indices of size ", offsets.sizes(),
              ", plain indices of size ", plain.sizes(), " and values of size ", values.sizes());
  TORCH_CHECK(is_index_type(offsets) && is_index_type(plain),
              "a sparse tensor's indices must be Int or Long, but got ", offsets.scalar_type(),
              " and ", plain.scalar_type());
}

void check_offsets(const Tensor& offsets, int64_t entries) {
  const Tensor matrix = offsets.reshape({-1, offsets.size(-1)});
  ops::check_offsets(gpu_of(offsets), view_of(matrix), entries);
}

// A complex number is two reals to a gather or a sum.
ops::View real_view_of(const Tensor& tensor) {
  return tensor.is_complex() ? view_of(tensor).as_real() : view_of(tensor);
}

ops::Selection entries_in(const ops::View& table, const Tensor& indices) {
  std::vector<ops::Index> rows;
  rows.reserve(indices.size(0));
  for (int dim = 0; dim < indices.size(0); ++dim) {
    rows.push_back({view_of(indices).selected(0, dim), dim});
  }
  return ops::Selection::of_slices(table.sizes, std::move(rows));
}

at::DimVector entry_sizes(int64_t count, IntArrayRef dense_sizes) {
  at::DimVector sizes{count};
  sizes.append(dense_sizes.begin(), dense_sizes.end());
  return sizes;
}

// The sum of each run of equal keys is an SpMM by a matrix of ones, which balances long runs.
Tensor coalesce(const Tensor& self) {
  const int64_t entries = self._nnz();
  if (entries == 0) return self.clone()._coalesced_(true);
  const auto [keys, order] = keys_of(self._indices(), self.sizes()).sort(/*stable=*/true, 0, false);
  const Tensor is_first = keys.new_ones({entries + 1}, at::kBool);
  is_first.slice(0, 1, -1).copy_(keys.slice(0, 1).ne(keys.slice(0, 0, -1)));
  const Tensor offsets = is_first.nonzero().view({-1});
  const int64_t count = offsets.numel() - 1;
  const Tensor indices =
      self._indices().index_select(1, order.index_select(0, offsets.slice(0, 0, -1)));
  if (count == entries) {
    return make_coo(indices, gather_entries(self._values(), order.unsqueeze(0)), self.sizes(),
                    true);
  }
  const Tensor values = materialized(self._values());
  const Tensor sums = empty(entry_sizes(count, values.sizes().slice(1)), values.options());
  ops::spmm(gpu_of(self), {view_of(offsets), view_of(order), std::nullopt},
            view_of(values.view({entries, -1})), view_of(sums.view({count, -1})));
  return make_coo(indices, sums, self.sizes(), true);
}

Tensor to_dense(const Tensor& self, std::optional<at::ScalarType> dtype,
                std::optional<bool> /*masked_grad*/) {
  TORCH_CHECK(!dtype, "dtype argument is not supported by sparse_to_dense");
  Tensor dense = empty(self.sizes(), self.options().layout(at::kStrided)).zero_();
  add_entries(dense, coo_of(self), 1);
  return dense;
}

// ATen's own lists every element of a hybrid tensor, and then sorts that list.
Tensor dense_to_coo(const Tensor& self, int64_t sparse_dim) {
  TORCH_CHECK(sparse_dim != 0 || self.dim() == 0,
              "dense_to_sparse: sparse_dim argument must be in >0 when self.dim()>0");
  TORCH_CHECK(sparse_dim >= 0 && sparse_dim <= self.dim(),
              "dense_to_sparse: sparse_dim argument must be in [0,", self.dim(), "] range, but ",
              sparse_dim, " is given");
  const Tensor mask = sparse_dim == self.dim() ? self : self.ne(0).flatten(sparse_dim).any(-1);
  const Tensor indices = mask.nonzero().t().contiguous();
  return make_coo(indices, gather_entries(self, indices), self.sizes(), true);
}

at::ScalarType index_type(bool is_int32) { return is_int32 ? at::kInt : at::kLong; }

Tensor& compress_indices(const Tensor& rows, int64_t size, bool out_int32, Tensor& out) {
  TORCH_CHECK(rows.dim() <= 1, "Input is supposed to be a vector, but got ", rows.dim(),
              " dimensional tensor.");
  prepare_out(out, {size + 1}, {}, rows.options().dtype(index_type(out_int32)));
  return out.copy_(offsets_of(keys_of(rows.reshape({1, rows.numel()}), size), size, out_int32));
}

// The row of each entry, in the shape of `plain`.
Tensor rows_of(const Tensor& offsets, const Tensor& plain) {
  const Tensor numbers = at::arange(plain.size(-1), offsets.options()).expand(plain.sizes());
  return at::searchsorted(offsets.slice(-1, 1).contiguous(), numbers.contiguous(),
                          /*out_int32=*/false, /*right=*/true);
}

void check_batches(const Tensor& offsets, const Tensor& plain) {
  TORCH_CHECK(
      offsets.dim() >= 1 && offsets.size(-1) >= 1 && offsets.dim() == plain.dim() &&
          offsets.sizes().slice(0, offsets.dim() - 1) == plain.sizes().slice(0, plain.dim() - 1),
      "compressed indices of size ", offsets.sizes(), " do not fit plain indices of size ",
      plain.sizes());
}

Tensor& expand_indices(const Tensor& offsets, const Tensor& plain, bool out_int32, bool transpose,
                       Tensor& out) {
  check_batches(offsets, plain);
  const int64_t batch_dims = plain.dim() - 1;
  prepare_out(out, {batch_dims + 2, plain.numel()}, {},
              plain.options().dtype(index_type(out_int32)));
  check_offsets(offsets, plain.size(-1));
  if (plain.numel() == 0) return out;
  const Tensor shaped = out.unflatten(1, plain.sizes());
  for (int64_t dim = 0; dim < batch_dims; ++dim) {
    shaped[dim].transpose(dim, -1).copy_(at::arange(plain.size(dim), out.options()));
  }
  shaped[batch_dims + (transpose ? 1 : 0)].copy_(rows_of(offsets, plain));
  shaped[batch_dims + (transpose ? 0 : 1)].copy_(plain);
  return out;
}

// What check_invariants=True asks for. Unlike the other checks, it waits for its answer.
void validate_compressed(bool is_crow, const Tensor& offsets, const Tensor& plain,
                         int64_t /*compressed_extent*/, int64_t plain_extent, int64_t entries) {
  check_batches(offsets, plain);
  const auto require = [](const Tensor& holds, const auto&... invariant) {
    TORCH_CHECK(holds.all().item<bool>(), "`", invariant..., "` is not satisfied.");
  };
  const char* outer = is_crow ? "crow_indices" : "ccol_indices";
  const char* inner = is_crow ? "col_indices" : "row_indices";
  const char* extent = is_crow ? "ncols" : "nrows";
  require(offsets.select(-1, 0).eq(0), outer, "[..., 0] == 0");
  require(offsets.select(-1, -1).eq(entries), outer, "[..., -1] == nnz");
  const Tensor lengths = offsets.to(at::kLong).diff();
  require(lengths.ge(0).logical_and_(lengths.le(plain_extent)), "0 <= ", outer, "[..., 1:] - ",
          outer, "[..., :-1] <= ", extent);
  if (plain.numel() == 0) return;
  const Tensor places = plain.to(at::kLong);
  require(places.ge(0).logical_and_(places.lt(plain_extent)), "0 <= ", inner, " < ", extent);
  require(places.add(rows_of(offsets, plain), plain_extent).diff().gt(0), inner, "[..., ", outer,
          "[..., i - 1]:", outer, "[..., i]] for all i = 1, ..., ", is_crow ? "nrows" : "ncols",
          " are sorted and distinct along the last dimension values");
}

// ATen's callers pass indices beyond the first size on purpose, so this must not check them.
Tensor flatten_unchecked(const Tensor& indices, IntArrayRef sizes) {
  at::DimVector dims(indices.size(0));
  std::iota(dims.begin(), dims.end(), 0);
  return at::sparse::flatten_indices_by_dims(indices.to(at::kLong), sizes, dims);
}

// ATen would do this on the CPU, without its being counted.
void refuse_new_blocks(const Tensor& self, std::optional<at::Layout> layout) {
  if (is_compressed(self) && !is_blocked(self.layout()) && layout && is_blocked(*layout)) {
    fail<Unsupported>("only a dense tensor is cut into blocks on the device");
  }
}

template <class... Arguments>
using Conversion = Tensor (*)(const Tensor&, Arguments...);

using OptionalDim = std::optional<int64_t>;
using ToAnyLayout = Conversion<std::optional<at::Layout>, at::OptionalIntArrayRef, OptionalDim>;

// ATen's conversions are device-neutral, but trust their input.
template <class... Arguments>
void add_conversion(torch::Library& library, const char* name, at::Layout layout,
                    Conversion<Arguments...> convert) {
  add_kernel(library, name, [=](const Tensor& self, Arguments... arguments) {
    refuse_new_blocks(self, layout);
    check_indices(self);
    return convert(self, arguments...);
  });
}

void add_conversions_by_layout(torch::Library& library, Conversion<int64_t> to_coo,
                               ToAnyLayout convert) {
  add_conversion(library, "_to_sparse.sparse_dim", at::kSparse, to_coo);
  add_kernel(library, "_to_sparse",
             [=](const Tensor& self, std::optional<at::Layout> layout,
                 at::OptionalIntArrayRef block, OptionalDim dense_dim) {
               refuse_new_blocks(self, layout);
               check_indices(self);
               return convert(self, layout, block, dense_dim);
             });
  add_kernel(library, "_to_dense", to_dense);
}

}  // namespace

Tensor make_coo(const Tensor& indices, const Tensor& values, IntArrayRef sizes, bool is_coalesced) {
  return at::_sparse_coo_tensor_with_dims_and_tensors(
      indices.size(0), values.dim() - 1, sizes, indices, values,
      values.options().layout(at::kSparse), is_coalesced);
}

Tensor coo_of(const Tensor& sparse) {
  if (sparse.is_sparse()) return sparse;
  check_shapes(sparse);
  return at::native::sparse_compressed_to_sparse(sparse, int64_t{2});
}

Tensor with_values(const Tensor& pattern, const Tensor& values) {
  if (pattern.is_sparse()) {
    return make_coo(pattern._indices().clone(), values, pattern.sizes(), pattern.is_coalesced());
  }
  const auto [offsets, plain] = at::sparse_csr::getCompressedPlainIndices(pattern);
  return at::_sparse_compressed_tensor_unsafe(
      offsets.clone(), plain.clone(), values.reshape(pattern.values().sizes()), pattern.sizes(),
      values.options().layout(pattern.layout()));
}

Tensor keys_of(const Tensor& indices, IntArrayRef sizes) {
  TORCH_CHECK(is_index_type(indices), "a sparse tensor's indices must be Int or Long, but got ",
              indices.scalar_type());
  const IntArrayRef sparse_sizes = sizes.slice(0, indices.size(0));
  const bool is_int32 = std::in_range<int32_t>(c10::multiply_integers(sparse_sizes));
  Tensor keys = empty({indices.size(1)}, indices.options().dtype(index_type(is_int32)));
  ops::flatten_indices(gpu_of(indices), view_of(indices), dims_of(sparse_sizes), view_of(keys));
  return keys;
}

Tensor offsets_of(const Tensor& rows, int64_t count, bool is_int32) {
  return at::searchsorted(rows, at::arange(count + 1, rows.options()), is_int32);
}

void check_compressed(const Tensor& compressed) {
  check_shapes(compressed);
  check_offsets(at::sparse_csr::getCompressedPlainIndices(compressed).first, compressed._nnz());
}

void check_indices(const Tensor& sparse) {
  if (sparse.is_sparse()) {
    keys_of(sparse._indices(), sparse.sizes());
    return;
  }
  check_compressed(sparse);
  const Tensor plain = at::sparse_csr::getCompressedPlainIndices(sparse).second;
  keys_of(plain.reshape({1, plain.numel()}), extents_of(sparse).second);
}

Tensor gather_entries(const Tensor& dense, const Tensor& indices) {
  Tensor values =
      empty(entry_sizes(indices.size(1), dense.sizes().slice(indices.size(0))), dense.options());
  if (indices.size(0) == 0) return values.copy_(dense);
  const Tensor source = dense.resolve_conj().resolve_neg();
  const ops::View table = real_view_of(source);
  ops::gather(gpu_of(dense), table, entries_in(table, indices), real_view_of(values));
  return values;
}

void add_entries(const Tensor& dense, const Tensor& coo, const at::Scalar& alpha) {
  if (coo.sparse_dim() == 0) {
    dense.add_(coo._values().sum(0, /*keepdim=*/false, dense.scalar_type()), alpha);
    return;
  }
  const ops::View table = real_view_of(dense);
  if (computed_as(table.dtype) != table.dtype) {
    // A scatter would sum in a 32-bit copy of the whole table.
    const Tensor merged = coo.coalesce();
    const Tensor sums = gather_entries(dense, merged._indices()).add_(merged._values(), alpha);
    return ops::scatter(gpu_of(dense), table, entries_in(table, merged._indices()),
                        real_view_of(sums));
  }
  const Tensor values = coo._values().to(dense.scalar_type()).resolve_conj().resolve_neg();
  const Tensor terms = alpha.isComplex() ? values.mul(alpha) : values;
  ops::scatter(gpu_of(dense), table, entries_in(table, coo._indices()), real_view_of(terms),
               {.combine = ops::Combine::kSum,
                .alpha = alpha.isComplex() ? Scalar(1) : scalar_of(alpha),
                .is_ordered = wants_determinism()});
}

Lookup look_up(const Tensor& coo, const Tensor& indices) {
  const Tensor source = coo.coalesce();
  const Tensor wanted = keys_of(indices, source.sizes());
  if (source._nnz() == 0) {
    const Tensor none = source._values();
    return {none.new_zeros(entry_sizes(wanted.numel(), none.sizes().slice(1))),
            wanted.new_zeros(wanted.sizes(), at::kBool)};
  }
  const Tensor known = keys_of(source._indices(), source.sizes());
  const Tensor places = at::searchsorted(known, wanted).clamp_max_(source._nnz() - 1);
  const Tensor is_found = known.index_select(0, places).eq(wanted);
  const Tensor values = gather_entries(source._values(), places.unsqueeze(0));
  return {values.masked_fill_(per_entry(is_found.logical_not(), values), 0), is_found};
}

Tensor per_entry(const Tensor& vector, const Tensor& values) {
  return vector.view(entry_sizes(vector.numel(), at::DimVector(values.dim() - 1, 1)));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  namespace native = at::native;
  add_kernel(library, "_to_sparse.sparse_dim", dense_to_coo);
  add_kernel(library, "_to_sparse", static_cast<ToAnyLayout>(native::dense_to_sparse));
  add_kernel(library, "_to_sparse_csr", native::dense_to_sparse_csr);
  add_kernel(library, "_to_sparse_csc", native::dense_to_sparse_csc);
  add_kernel(library, "_to_sparse_bsr", native::dense_to_sparse_bsr);
  add_kernel(library, "_to_sparse_bsc", native::dense_to_sparse_bsc);
  add_kernel(library, "_convert_indices_from_coo_to_csr.out", compress_indices);
  add_kernel(library, "_convert_indices_from_csr_to_coo.out", expand_indices);
  add_kernel(library, "_validate_compressed_sparse_indices", validate_compressed);
  native::flatten_indices_stub.set_privateuse1_dispatch_ptr(flatten_unchecked);
}

TORCH_LIBRARY_IMPL(aten, SparsePrivateUse1, library) {
  namespace native = at::native;
  add_kernel(library, "_coalesce", coalesce);
  add_conversions_by_layout(library, native::sparse_coo_to_sparse, native::sparse_coo_to_sparse);
  add_conversion(library, "_to_sparse_csr", at::kSparseCsr, native::coo_to_sparse_csr);
  add_conversion(library, "_to_sparse_csc", at::kSparseCsc, native::coo_to_sparse_csc);
  add_conversion(library, "_to_sparse_bsr", at::kSparseBsr, native::coo_to_sparse_bsr);
  add_conversion(library, "_to_sparse_bsc", at::kSparseBsc, native::coo_to_sparse_bsc);
}

TORCH_LIBRARY_IMPL(aten, SparseCsrPrivateUse1, library) {
  namespace native = at::native;
  add_conversions_by_layout(library, native::sparse_compressed_to_sparse,
                            native::sparse_compressed_to_sparse);
  add_conversion(library, "_to_sparse_csr", at::kSparseCsr,
                 native::sparse_compressed_to_sparse_csr);
  add_conversion(library, "_to_sparse_csc", at::kSparseCsc,
                 native::sparse_compressed_to_sparse_csc);
  add_conversion(library, "_to_sparse_bsr", at::kSparseBsr,
                 native::sparse_compressed_to_sparse_bsr);
  add_conversion(library, "_to_sparse_bsc", at::kSparseBsc,
                 native::sparse_compressed_to_sparse_bsc);
}

}  // namespace pumice::aten
