// Reading by index tensors, and the writes that mirror it: x[i], x[i] = y, take and put.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/List.h>
#include <ATen/ops/gather_meta.h>

#include "aten/core/optional_tensor.h"
#include "aten/core/structured.h"
#include "aten/kernels/indexing/selection.h"

namespace pumice::aten {
namespace {

using IndexList = c10::List<std::optional<Tensor>>;

bool is_mask(const Tensor& index) {
  return index.scalar_type() == at::kBool || index.scalar_type() == at::kByte;
}

void check_index_count(const Tensor& self, int64_t count) {
  TORCH_CHECK_INDEX(count <= self.dim(), "too many indices for tensor of dimension ", self.dim(),
                    " (got ", count, ")");
}

void check_mask(const Tensor& self, int64_t dim, const Tensor& mask) {
  if (mask.scalar_type() == at::kByte) {
    TORCH_WARN(
        "indexing with dtype torch.uint8 is now deprecated, please use a dtype torch.bool "
        "instead.");
  }
  check_index_count(self, dim + mask.dim());
  for (int64_t i = 0; i < mask.dim(); ++i) {
    TORCH_CHECK_INDEX(mask.size(i) == self.size(dim + i), "The shape of the mask ", mask.sizes(),
                      " at index ", i, " does not match the shape of the indexed tensor ",
                      self.sizes(), " at index ", dim + i);
  }
}

// The selection that a list of indices makes. It keeps alive those that it had to make or upload.
class AdvancedIndex {
 public:
  AdvancedIndex(const Tensor& self, const IndexList& list) {
    check_index_count(self, static_cast<int64_t>(list.size()));
    int dim = 0;
    for (const std::optional<Tensor> index : list) {
      if (is_given(index)) {
        dim += add(self, dim, *index);
      } else {
        ++dim;
      }
    }
    check_index_count(self, dim);
    const ops::Dims shape = dims_of(common_shape());
    for (ops::Index& index : indices_) {
      index.values = index.values.broadcast_to(shape);
      TORCH_CHECK_INDEX(self.size(index.dim) > 0 || shape.product() == 0,
                        "index is out of bounds for dimension with size 0");
    }
    selection_ = ops::Selection::of_slices(dims_of(self.sizes()), std::move(indices_));
    selection_.wraps = true;
  }

  const ops::Selection& selection() const { return selection_; }
  IntArrayRef sizes() const { return {selection_.sizes.begin(), selection_.sizes.end()}; }

  // The result keeps the order in memory of the dimensions that it has from `self`. Empty if that
  // is the usual order.
  std::vector<int64_t> result_strides(const Tensor& self) const {
    if (self.is_contiguous()) return {};
    at::DimVector strides;
    for (const int64_t dim : selection_.table_dims) {
      strides.push_back(dim == ops::Selection::kIndexed ? 0 : self.stride(dim));
    }
    return at::infer_dense_strides(sizes(), strides);
  }

 private:
  // Returns how many dimensions the index takes.
  int add(const Tensor& self, int dim, const Tensor& index) {
    TORCH_CHECK(index.is_cpu() || index.device() == self.device(),
                "indices should be either on cpu or on the same device as the indexed tensor (",
                self.device(), ")");
    const auto on_device = [&](const Tensor& tensor) {
      return tensor.is_cpu() ? tensor.to(self.device()) : tensor;
    };
    if (!is_mask(index)) {
      TORCH_CHECK_INDEX(is_index_type(index),
                        "tensors used as indices must be long, int, byte or bool tensors");
      indices_.push_back({view_of(held_.emplace_back(on_device(index))), dim});
      return 1;
    }
    check_mask(self, dim, index);
    const ops::View rows = view_of(held_.emplace_back(on_device(index.nonzero())));
    for (int i = 0; i < index.dim(); ++i) indices_.push_back({rows.selected(1, i), dim + i});
    return static_cast<int>(index.dim());
  }

  static IntArrayRef sizes_of(const ops::Index& index) {
    return {index.values.sizes.begin(), index.values.sizes.end()};
  }

  at::DimVector common_shape() const {
    at::DimVector shape;
    try {
      for (const ops::Index& index : indices_) {
        shape = at::infer_size_dimvector(shape, sizes_of(index));
      }
    } catch (const c10::Error&) {
      std::string shapes;
      for (const ops::Index& index : indices_) {
        shapes += c10::str(shapes.empty() ? "" : ", ", sizes_of(index));
      }
      TORCH_CHECK_INDEX(false,
                        "shape mismatch: indexing tensors could not be broadcast together with "
                        "shapes ",
                        shapes);
    }
    return shape;
  }

  c10::SmallVector<Tensor, 4> held_;
  std::vector<ops::Index> indices_;
  ops::Selection selection_;
};

void check_no_overlap(const Tensor& written, const Tensor& source, const IndexList& indices) {
  at::assert_no_overlap(written, source);
  for (const std::optional<Tensor> index : indices) {
    if (is_given(index)) at::assert_no_overlap(written, *index);
  }
}

Tensor index(const Tensor& self, const IndexList& indices) {
  TORCH_CHECK_INDEX(!indices.empty(), "at least one index must be provided");
  const AdvancedIndex picked(self, indices);
  const ops::View table = view_of(self);
  const std::vector<int64_t> strides = picked.result_strides(self);
  Tensor out = strides.empty() ? empty(picked.sizes(), self.options())
                               : empty_strided(picked.sizes(), strides, self.options());
  ops::gather(gpu_of(self), table, picked.selection(), view_of(out));
  return out;
}

Tensor& index_out(const Tensor& self, const IndexList& indices, Tensor& out) {
  const AdvancedIndex picked(self, indices);
  prepare_out(out, picked.sizes(), picked.result_strides(self), self.options());
  check_no_overlap(out, self, indices);
  ops::gather(gpu_of(self), view_of(self), picked.selection(), view_of(out));
  return out;
}

// x[mask] = number needs no nonzero(), and so no wait for the GPU. Returns whether this is that
// case.
bool fill_by_mask(Tensor& self, const IndexList& indices, const Tensor& value) {
  if (!self.is_privateuseone() || value.numel() != 1 || value.dim() > 1 || indices.empty())
    return false;
  const auto dim = static_cast<int64_t>(indices.size()) - 1;
  for (int64_t i = 0; i < dim; ++i) {
    if (indices.get(i).value_or(Tensor()).defined()) return false;
  }
  Tensor mask = indices.get(dim).value_or(Tensor());
  if (!mask.defined() || mask.scalar_type() != at::kBool ||
      !(mask.is_cpu() || mask.device() == self.device())) {
    return false;
  }
  check_mask(self, dim, mask);
  while (dim + mask.dim() < self.dim()) mask = mask.unsqueeze(-1);
  const Tensor number =
      value.squeeze().to(self.scalar_type(), false, /*copy=*/value.is_alias_of(self));
  self.masked_fill_(mask.to(self.device()), number);
  return true;
}

Tensor& index_put_(Tensor& self, const IndexList& indices, const Tensor& value, bool accumulate,
                   bool /*unsafe*/) {
  if (at::has_internal_overlap(self) == at::MemOverlap::Yes) {
    // Narrow types are summed in a dense copy, whose elements would race on their way back.
    TORCH_CHECK(!accumulate || self.element_size() >= 4,
                "index_put_ cannot accumulate into an expanded ", self.scalar_type(),
                " tensor; clone() it first");
    TORCH_WARN(
        "Use of index_put_ on expanded tensors is deprecated. Please clone() the tensor "
        "before performing this operation.");
  } else if (!accumulate && fill_by_mask(self, indices, value)) {
    return self;
  }
  TORCH_CHECK(value.scalar_type() == self.scalar_type(),
              "Index put requires the source and destination dtypes match, got ",
              self.scalar_type(), " for the destination and ", value.scalar_type(),
              " for the source.");
  check_no_overlap(self, value, indices);
  const AdvancedIndex picked(self, indices);
  TORCH_CHECK(at::is_expandable_to(value.sizes(), picked.sizes()),
              "shape mismatch: value tensor of shape ", value.sizes(),
              " cannot be broadcast to indexing result of shape ", picked.sizes());
  const Tensor source = value.is_cpu() && value.dim() == 0 ? value.to(self.device()) : value;
  ops::scatter(gpu_of(self), view_of(self), picked.selection(), view_of(source),
               {.combine = accumulate ? ops::Combine::kSum : ops::Combine::kReplace,
                .is_ordered = wants_determinism()});
  return self;
}

at::DimVector index_select_sizes(const Tensor& self, int64_t dim, const Tensor& index) {
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  TORCH_CHECK(is_index_type(index), "index_select(): Expected dtype int32 or int64 for index");
  at::DimVector sizes(self.sizes());
  dim = c10::maybe_wrap_dim(dim, self.dim());
  if (self.dim() > 0) {
    TORCH_CHECK(sizes[dim] > 0 || index.numel() == 0,
                "index_select(): self indexing axis dim should be positive");
    sizes[dim] = index.numel();
  } else {
    TORCH_CHECK_INDEX(index.numel() == 1,
                      "index_select(): Index to scalar can have only 1 value, got ", index.numel(),
                      " value(s)");
  }
  return sizes;
}

void select_into(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& out) {
  const ops::View table = at_least_1d(view_of(self));
  ops::gather(gpu_of(self), table,
              slices_at(table, c10::maybe_wrap_dim(dim, self.dim()), at_least_1d(view_of(index))),
              at_least_1d(view_of(out)));
}

Tensor index_select(const Tensor& self, int64_t dim, const Tensor& index) {
  if (!self.is_privateuseone()) fail_mixed_devices(self.device(), index.device());
  Tensor out = empty(index_select_sizes(self, dim, index), self.options());
  select_into(self, dim, index, out);
  return out;
}

Tensor& index_select_out(const Tensor& self, int64_t dim, const Tensor& index, Tensor& out) {
  prepare_out(out, index_select_sizes(self, dim, index), {}, self.options());
  at::assert_no_overlap(out, self);
  at::assert_no_overlap(out, index);
  select_into(self, dim, index, out);
  return out;
}

void gather(const Tensor& self, int64_t dim, const Tensor& index, bool /*sparse_grad*/,
            const Tensor& out) {
  if (index.numel() == 0) return;
  const auto along = static_cast<int>(c10::maybe_wrap_dim(dim, self.dim()));
  ops::gather(gpu_of(self), at_least_1d(view_of(self)),
              ops::Selection::of_elements({at_least_1d(view_of(index)), along}),
              at_least_1d(view_of(out)));
}

// Selects elements of a 1-dim table, for take and put.
ops::Selection flat_selection(const char* name, const ops::View& table, const Tensor& index) {
  TORCH_CHECK(index.scalar_type() == at::kLong, name,
              "(): Expected a long tensor for index, but got ", index.scalar_type());
  TORCH_CHECK_INDEX(table.count() > 0 || index.numel() == 0, name,
                    "(): tried to index an empty tensor");
  ops::Selection selection = slices_at(table, 0, at_least_1d(view_of(index)));
  selection.wraps = true;
  return selection;
}

Tensor& take_out(const Tensor& self, const Tensor& index, Tensor& out) {
  const Tensor flat = self.reshape({-1});
  const ops::View table = view_of(flat);
  const ops::Selection selection = flat_selection("take", table, index);
  prepare_out(out, index.sizes(), {}, self.options());
  at::assert_no_overlap(out, self);
  at::assert_no_overlap(out, index);
  ops::gather(gpu_of(self), table, selection, at_least_1d(view_of(out)));
  return out;
}

Tensor take(const Tensor& self, const Tensor& index) {
  Tensor out = index.new_empty({0}, self.scalar_type());
  return take_out(self, index, out);
}

Tensor& put_(Tensor& self, const Tensor& index, const Tensor& source, bool accumulate) {
  TORCH_CHECK(self.scalar_type() == source.scalar_type(),
              "put_(): self and source expected to have the same dtype, but got self.dtype = ",
              self.scalar_type(), " and source.dtype = ", source.scalar_type());
  TORCH_CHECK_INDEX(source.numel() == index.numel(),
                    "put_(): Expected source and index to have the same number of elements, but "
                    "got source.numel() = ",
                    source.numel(), ", index.numel() = ", index.numel());
  at::assert_no_internal_overlap(self);
  at::assert_no_overlap(self, index);
  at::assert_no_overlap(self, source);
  const ops::Combine combine = accumulate ? ops::Combine::kSum : ops::Combine::kReplace;
  const Tensor flat = self.reshape({-1});
  const Tensor values = source.reshape(index.sizes());
  const ops::View table = at_least_1d(view_of(flat));
  ops::scatter(gpu_of(self), table, flat_selection("put_", table, index),
               at_least_1d(view_of(values)),
               {.combine = combine, .is_ordered = wants_determinism()});
  if (!flat.is_alias_of(self)) self.copy_(flat.view(self.sizes()));
  return self;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "index.Tensor", index);
  add_kernel(library, "index.Tensor_out", index_out);
  add_kernel(library, "_index_put_impl_", index_put_);
  add_kernel(library, "index_select", index_select);
  add_kernel(library, "index_select.out", index_select_out);
  add_structured<at::meta::structured_gather>(library, {"gather", "gather.out"}, gather);
  add_kernel(library, "take", take);
  add_kernel(library, "take.out", take_out);
  add_kernel(library, "put_", put_);
}

}  // namespace pumice::aten
