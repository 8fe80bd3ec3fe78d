// Writing along one dimension by an index tensor: scatter, index_add and their kin.
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/index_add_meta.h>
#include <ATen/ops/index_copy_meta.h>
#include <ATen/ops/index_reduce_meta.h>
#include <ATen/ops/scatter_add_meta.h>
#include <ATen/ops/scatter_meta.h>
#include <ATen/ops/scatter_reduce_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"
#include "aten/kernels/indexing/selection.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using ops::Combine;

// fill_ refuses a number beyond the dtype's range.
Tensor tensor_of(const at::Scalar& value, const Tensor& like) {
  return empty({}, like.options()).fill_(value);
}

// out = self, with each element of `index` naming where its element of `source` goes.
void scatter_elements(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                      ops::ScatterOptions options, const Tensor& out) {
  if (!out.is_same(self)) out.copy_(self);
  if (index.numel() == 0) return;
  const auto along = static_cast<int>(c10::maybe_wrap_dim(dim, self.dim()));
  const auto selection = ops::Selection::of_elements({at_least_1d(view_of(index)), along});
  ops::View values = at_least_1d(view_of(source));
  // A source may be larger than the index.
  if (source.dim() > 0) values.sizes = selection.sizes;
  options.is_ordered = wants_determinism();
  ops::scatter(gpu_of(out), at_least_1d(view_of(out)), selection, values, options);
}

// The same, where each element of `index` names where a slice of `source` goes.
void scatter_slices(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                    ops::ScatterOptions options, const Tensor& out) {
  const ops::View table = at_least_1d(view_of(out));
  const ops::Selection selection =
      slices_at(table, c10::maybe_wrap_dim(dim, self.dim()), at_least_1d(view_of(index)));
  if (!out.is_same(self)) out.copy_(self);
  options.is_ordered = wants_determinism();
  ops::scatter(gpu_of(out), table, selection, at_least_1d(view_of(source)), options);
}

void scatter_src(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                 const Tensor& out) {
  scatter_elements(self, dim, index, source, {}, out);
}

void scatter_value(const Tensor& self, int64_t dim, const Tensor& index, const at::Scalar& value,
                   const Tensor& out) {
  scatter_elements(self, dim, index, tensor_of(value, out), {}, out);
}

void scatter_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                    std::string_view reduce, bool include_self, const Tensor& out) {
  scatter_elements(self, dim, index, source,
                   {.combine = combine_called(reduce), .includes_table = include_self}, out);
}

void scatter_src_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                        std::string_view reduce, const Tensor& out) {
  scatter_reduce(self, dim, index, source, reduce, true, out);
}

void scatter_value_reduce(const Tensor& self, int64_t dim, const Tensor& index,
                          const at::Scalar& value, std::string_view reduce, const Tensor& out) {
  scatter_reduce(self, dim, index, tensor_of(value, out), reduce, true, out);
}

void scatter_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                 const Tensor& out) {
  scatter_elements(self, dim, index, source, {.combine = Combine::kSum}, out);
}

void index_copy(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                const Tensor& out) {
  scatter_slices(self, dim, index, source, {}, out);
}

void index_add(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
               const at::Scalar& alpha, const Tensor& out) {
  check_fits(alpha, out.scalar_type());
  const Scalar factor = out.scalar_type() == at::kBool ? Scalar(alpha.toBool()) : scalar_of(alpha);
  scatter_slices(self, dim, index, source, {.combine = Combine::kSum, .alpha = factor}, out);
}

void index_reduce(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& source,
                  std::string_view reduce, bool include_self, const Tensor& out) {
  scatter_slices(self, dim, index, source,
                 {.combine = combine_called(reduce), .includes_table = include_self}, out);
}

Tensor& index_fill_from_tensor_(Tensor& self, int64_t dim, const Tensor& index,
                                const Tensor& value) {
  TORCH_CHECK(value.dim() == 0,
              "index_fill_ only supports a 0-dimensional value tensor, but got tensor with ",
              value.dim(), " dimension(s).");
  TORCH_CHECK_INDEX(index.scalar_type() == at::kLong,
                    "index_fill_(): Expected dtype int64 for index.");
  TORCH_CHECK(index.dim() <= 1, "Index has to be a vector/scalar");
  TORCH_CHECK(self.is_complex() || !value.is_complex(),
              "index_fill_(): Converting complex Scalar to non-complex type is not supported");
  at::assert_no_overlap(self, index);
  const ops::View table = at_least_1d(view_of(self));
  ops::Selection selection =
      slices_at(table, c10::maybe_wrap_dim(dim, self.dim()), at_least_1d(view_of(index)));
  selection.wraps = true;
  const Tensor source = value.is_cpu()
                            ? tensor_of(value.item(), self)
                            : value.to(self.scalar_type(), false, value.is_alias_of(self));
  ops::scatter(gpu_of(self), table, selection, view_of(source));
  return self;
}

Tensor& index_fill_(Tensor& self, int64_t dim, const Tensor& index, const at::Scalar& value) {
  if (!self.is_privateuseone()) fail_mixed_devices(self.device(), index.device());
  return index_fill_from_tensor_(self, dim, index, tensor_of(value, self));
}

}  // namespace

#define SCATTER_FORMS(name, overload) \
  {#name "." #overload, #name "." #overload "_out", #name "_." #overload}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<structured_scatter_src>(library, SCATTER_FORMS(scatter, src), scatter_src);
  add_structured<structured_scatter_value>(library, SCATTER_FORMS(scatter, value), scatter_value);
  add_structured<structured_scatter_reduce>(library, SCATTER_FORMS(scatter, reduce),
                                            scatter_src_reduce);
  add_structured<structured_scatter_value_reduce>(library, SCATTER_FORMS(scatter, value_reduce),
                                                  scatter_value_reduce);
  add_structured<structured_scatter_reduce_two>(library, SCATTER_FORMS(scatter_reduce, two),
                                                scatter_reduce);
  add_structured<structured_scatter_add>(library, PLAIN_FORMS(scatter_add), scatter_add);
  add_structured<structured_index_copy>(library, PLAIN_FORMS(index_copy), index_copy);
  add_structured<structured_index_add>(library, PLAIN_FORMS(index_add), index_add);
  add_structured<structured_index_reduce>(library, PLAIN_FORMS(index_reduce), index_reduce);
  add_kernel(library, "index_fill_.int_Scalar", index_fill_);
  add_kernel(library, "index_fill_.int_Tensor", index_fill_from_tensor_);
}

}  // namespace pumice::aten
