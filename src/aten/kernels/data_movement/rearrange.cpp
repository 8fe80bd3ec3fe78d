// Operators that pick elements by their position, such as flip, roll, tril, triu and
// unfold_backward.
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/channel_shuffle_native.h>
#include <ATen/ops/tril_meta.h>
#include <ATen/ops/triu_meta.h>

#include "aten/core/iterator.h"
#include "aten/core/structured.h"
#include "ops/data_movement/rearrange/rearrange.h"

namespace pumice::aten {
namespace {

Tensor empty_in_order_of(const Tensor& self) {
  if (self.is_non_overlapping_and_dense()) {
    return empty_strided(self.sizes(), self.strides(), self.options());
  }
  return empty_strided(self.sizes(), at::infer_dense_strides(self.sizes(), self.strides()),
                       self.options());
}

Tensor flip(const Tensor& self, IntArrayRef dims) {
  const ops::DimSet flipped = at::dim_list_to_bitset(dims, self.dim());
  Tensor out = empty_in_order_of(self);
  ops::flip(gpu_of(self), view_of(self), flipped, view_of(out));
  return out;
}

Tensor roll(const Tensor& self, IntArrayRef shifts, IntArrayRef dims) {
  TORCH_CHECK(!shifts.empty(), "`shifts` required");
  if (dims.empty() && shifts.size() == 1) {
    return roll(self.reshape({-1}), shifts, {0}).view(self.sizes());
  }
  TORCH_CHECK(shifts.size() == dims.size(),
              "shifts and dimensions must align. shifts: ", shifts.size(), ", dims:", dims.size());
  Tensor out = empty_in_order_of(self);
  if (self.numel() == 0) return out;
  ops::Dims totals = ops::Dims::filled(static_cast<int>(self.dim()), 0);
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t dim = c10::maybe_wrap_dim(dims[i], self.dim(), /*wrap_scalar=*/false);
    totals[dim] += shifts[i] % self.size(dim);
  }
  ops::roll(gpu_of(self), view_of(self), totals, view_of(out));
  return out;
}

template <auto kTriangle>
void triangle(const Tensor& self, int64_t diagonal, const Tensor& out) {
  at::assert_no_partial_overlap(out, self);
  kTriangle(gpu_of(self), view_of(self), diagonal, view_of(out));
}

Tensor trace(const Tensor& self) {
  TORCH_CHECK(self.dim() == 2, "trace: expected a matrix, but got tensor with dim ", self.dim());
  return self.diagonal().sum();
}

Tensor unfold_backward(const Tensor& gradient, IntArrayRef input_sizes, int64_t dim, int64_t size,
                       int64_t step) {
  TORCH_CHECK_VALUE(step > 0, "step is ", step, " but must be > 0");
  Tensor out = empty(input_sizes, gradient.options());
  const auto along = static_cast<int>(c10::maybe_wrap_dim(dim, out.dim()));
  const Tensor unfolded = out.unfold(dim, size, step);
  const ops::View windows = view_of(gradient).broadcast_to(dims_of(unfolded.sizes()));
  ops::unfold_backward(gpu_of(out), out.dim() == 0 ? windows.unsqueezed(0) : windows, along, step,
                       at_least_1d(view_of(out)));
  return out;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "flip", flip);
  add_kernel(library, "roll", roll);
  add_structured<at::meta::structured_tril>(library, PLAIN_FORMS(tril), triangle<ops::tril>);
  add_structured<at::meta::structured_triu>(library, PLAIN_FORMS(triu), triangle<ops::triu>);
  // ATen's own kernel is only a check, a view and a copy, so it works on this device.
  add_kernel(library, "channel_shuffle", at::native::channel_shuffle);
  add_kernel(library, "trace", trace);
  add_kernel(library, "unfold_backward", unfold_backward);
}

}  // namespace pumice::aten
