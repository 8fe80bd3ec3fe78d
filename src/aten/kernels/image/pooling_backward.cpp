// The backward pass of max and average pooling, sliding and adaptive.
#include <ATen/native/AdaptivePooling.h>
#include <ATen/ops/adaptive_max_pool2d_backward_meta.h>
#include <ATen/ops/adaptive_max_pool3d_backward_meta.h>
#include <ATen/ops/avg_pool2d_backward_meta.h>
#include <ATen/ops/avg_pool3d_backward_meta.h>
#include <ATen/ops/max_pool2d_with_indices_backward_meta.h>

#include "aten/core/structured.h"
#include "aten/kernels/image/pooling.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using ops::Windows;

// ATen's meta functions let some of these mistakes through.
void check_gradient(int rank, const Tensor& grad, const Tensor& self) {
  TORCH_CHECK(self.dim() == rank + 1 || self.dim() == rank + 2, "Expected ", rank + 1, "D or ",
              rank + 2, "D input, but got ", self.sizes());
  const int64_t planes = self.dim() - rank;
  TORCH_CHECK(
      grad.dim() == self.dim() && grad.sizes().slice(0, planes) == self.sizes().slice(0, planes),
      "Expected grad_output of sizes ", grad.sizes(),
      " to have the batch and channels of the input, of sizes ", self.sizes());
  TORCH_CHECK(grad.dtype() == self.dtype(), "expected dtype ", self.dtype(),
              " for `grad_output` but got dtype ", grad.dtype());
}

void max_gradient(const Tensor& grad, const Tensor& self, const Windows& windows,
                  const Tensor& indices, const Tensor& grad_input) {
  check_gradient(windows.rank, grad, self);
  TORCH_CHECK(indices.scalar_type() == at::kLong, "expected scalar type Long but found ",
              indices.scalar_type());
  TORCH_CHECK(indices.sizes() == grad.sizes(), "expected sizes ", grad.sizes(),
              " for `indices` but got sizes ", indices.sizes());
  ops::max_pool_backward(gpu_of(grad), view_of(grad), view_of(indices), windows,
                         view_of(grad_input));
}

template <int kRank>
void max_pool_backward(const Tensor& grad, const Tensor& self, IntArrayRef size, IntArrayRef stride,
                       IntArrayRef padding, IntArrayRef dilation, bool /*ceil_mode*/,
                       const Tensor& indices, const Tensor& grad_input) {
  max_gradient(grad, self, sliding(kRank, size, stride, padding, dilation), indices, grad_input);
}

template <int kRank>
void adaptive_max_pool_backward(const Tensor& grad, const Tensor& self, const Tensor& indices,
                                const Tensor& grad_input) {
  max_gradient(grad, self, Windows::adaptive(kRank), indices, grad_input);
}

template <int kRank>
void average_pool_backward(const Tensor& grad, const Tensor& self, IntArrayRef size,
                           IntArrayRef stride, IntArrayRef padding, bool /*ceil_mode*/,
                           bool count_include_pad, std::optional<int64_t> divisor,
                           const Tensor& grad_input) {
  check_gradient(kRank, grad, self);
  ops::average_pool_backward(gpu_of(grad), view_of(grad), sliding(kRank, size, stride, padding, 1),
                             {count_include_pad, divisor}, view_of(grad_input));
}

template <int kRank>
void adaptive_average_pool_backward(const Tensor& grad, const Tensor& self,
                                    const Tensor& grad_input) {
  at::native::adaptive_pool_empty_output_check(
      grad, kRank == 2 ? "adaptive_avg_pool2d_backward" : "adaptive_avg_pool3d_backward");
  check_gradient(kRank, grad, self);
  ops::average_pool_backward(gpu_of(grad), view_of(grad), Windows::adaptive(kRank), {},
                             view_of(grad_input));
}

// ATen has no meta functions for the rest.

Tensor adaptive_average_pool2d_backward(const Tensor& grad, const Tensor& self) {
  Tensor grad_input =
      empty(self.sizes(), self.options().memory_format(self.suggest_memory_format()));
  adaptive_average_pool_backward<2>(grad, self, grad_input);
  return grad_input;
}

struct AdaptiveAveragePool3dBackward : at::impl::MetaBase {
  void meta(const Tensor& /*grad*/, const Tensor& self) {
    set_output_raw_strided(0, self.sizes(), {}, self.options());
  }
};

struct MaxPool3dBackward : at::impl::MetaBase {
  void meta(const Tensor& grad, const Tensor& self, IntArrayRef size, IntArrayRef stride,
            IntArrayRef padding, IntArrayRef dilation, bool ceil_mode, const Tensor& /*indices*/) {
    const at::DimVector sizes = max_pool3d_sizes(self, size, stride, padding, dilation, ceil_mode);
    TORCH_CHECK(grad.sizes() == IntArrayRef(sizes), "expected sizes ", IntArrayRef(sizes),
                " for `grad_output` but got sizes ", grad.sizes());
    set_output_raw_strided(0, self.sizes(), max_pool3d_strides(self, self.sizes()), self.options());
  }
};

}  // namespace

#define GRADIENT_FORMS(name) {#name, #name ".grad_input"}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<structured_avg_pool2d_backward>(library, GRADIENT_FORMS(avg_pool2d_backward),
                                                 average_pool_backward<2>);
  add_structured<structured_avg_pool3d_backward>(library, GRADIENT_FORMS(avg_pool3d_backward),
                                                 average_pool_backward<3>);
  add_kernel(library, "_adaptive_avg_pool2d_backward", adaptive_average_pool2d_backward);
  add_structured<AdaptiveAveragePool3dBackward>(
      library, {"_adaptive_avg_pool3d_backward", "adaptive_avg_pool3d_backward.grad_input"},
      adaptive_average_pool_backward<3>);

  add_structured<structured_max_pool2d_with_indices_backward>(
      library, GRADIENT_FORMS(max_pool2d_with_indices_backward), max_pool_backward<2>);
  add_structured<MaxPool3dBackward>(library, GRADIENT_FORMS(max_pool3d_with_indices_backward),
                                    max_pool_backward<3>);
  add_structured<structured_adaptive_max_pool2d_backward>(
      library, GRADIENT_FORMS(adaptive_max_pool2d_backward), adaptive_max_pool_backward<2>);
  add_structured<structured_adaptive_max_pool3d_backward>(
      library, GRADIENT_FORMS(adaptive_max_pool3d_backward), adaptive_max_pool_backward<3>);
}

}  // namespace pumice::aten
