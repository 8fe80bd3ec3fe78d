// Max and average pooling, sliding and adaptive. PyTorch lifts the 1-D forms to 2-D.
#include "aten/kernels/image/pooling.h"

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/grad_mode.h>
#include <ATen/native/Pool.h>
#include <ATen/ops/adaptive_max_pool2d_meta.h>
#include <ATen/ops/adaptive_max_pool3d_meta.h>
#include <ATen/ops/avg_pool2d_meta.h>
#include <ATen/ops/avg_pool3d_meta.h>
#include <ATen/ops/max_pool2d_with_indices.h>
#include <ATen/ops/max_pool2d_with_indices_meta.h>

#include "aten/core/structured.h"

namespace pumice::aten {
namespace {

using namespace at::meta;
using ops::Windows;
using structured::Form;

template <int kRank>
void average_pool(const Tensor& self, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                  bool /*ceil_mode*/, bool count_include_pad, std::optional<int64_t> divisor,
                  const Tensor& out) {
  ops::average_pool(gpu_of(self), view_of(self), sliding(kRank, size, stride, padding, 1),
                    {count_include_pad, divisor}, view_of(out));
}

template <int kRank>
void adaptive_max_pool(const Tensor& self, IntArrayRef /*size*/, const Tensor& out,
                       const Tensor& indices) {
  ops::max_pool(gpu_of(self), view_of(self), Windows::adaptive(kRank), view_of(out),
                view_of(indices));
}

void max_pool2d_with_indices(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                             IntArrayRef padding, IntArrayRef dilation, bool /*ceil_mode*/,
                             const Tensor& out, const Tensor& indices) {
  ops::max_pool(gpu_of(self), view_of(self), sliding(2, size, stride, padding, dilation),
                view_of(out), view_of(indices));
}

// Derivatives need the indices, and tracers and lazy tensors need the dispatcher.
bool may_skip_indices(const Tensor& self) {
  const bool needs_derivative =
      (at::GradMode::is_enabled() && self.requires_grad()) || self._fw_grad(/*level=*/0).defined();
  return !needs_derivative && !at::isTensorSubclassLike(self) && !self.is_neg() &&
         !self._is_zerotensor();
}

// Indices are most of what max pooling writes, so this leaves them out where it can.
Tensor max_pool2d(const Tensor& self, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool ceil_mode) {
  if (!may_skip_indices(self)) {
    return std::get<0>(
        at::max_pool2d_with_indices(self, size, stride, padding, dilation, ceil_mode));
  }
  structured::Call<structured_max_pool2d_with_indices, 2> call(Form::kFunctional, {});
  call.meta(self, size, stride, padding, dilation, ceil_mode);
  ops::max_pool(gpu_of(self), view_of(self), sliding(2, size, stride, padding, dilation),
                view_of(call.outputs[0]), std::nullopt);
  return std::move(call.outputs[0]);
}

// The remaining operators have no meta function, so their arguments are checked here.

void check_max_pool3d_arguments(const Tensor& self, IntArrayRef size, IntArrayRef stride,
                                IntArrayRef padding, IntArrayRef dilation) {
  const auto fits = [](IntArrayRef values) { return values.size() == 1 || values.size() == 3; };
  TORCH_CHECK(fits(size),
              "max_pool3d: kernel_size must either be a single int, or a tuple of three ints");
  TORCH_CHECK(stride.empty() || fits(stride),
              "max_pool3d: stride must either be omitted, a single int, or a tuple of three ints");
  TORCH_CHECK(fits(padding),
              "max_pool3d: padding must either be a single int, or a tuple of three ints");
  TORCH_CHECK(fits(dilation),
              "max_pool3d: dilation must be either a single int, or a tuple of three ints");
  TORCH_CHECK(self.dim() == 4 || self.dim() == 5,
              "non-empty 4D or 5D (batch mode) tensor expected for input");
}

void max_pool3d(Form form, const Tensor& self, IntArrayRef size, IntArrayRef stride,
                IntArrayRef padding, IntArrayRef dilation, bool ceil_mode, Tensor& out,
                Tensor& indices) {
  const at::DimVector sizes = max_pool3d_sizes(self, size, stride, padding, dilation, ceil_mode);
  const at::DimVector strides = max_pool3d_strides(self, sizes);
  structured::set_output(form, out, sizes, strides, self.options());
  structured::set_output(form, indices, sizes, strides, self.options().dtype(at::kLong));
  ops::max_pool(gpu_of(self), view_of(self), sliding(3, size, stride, padding, dilation),
                view_of(out), view_of(indices));
}

std::tuple<Tensor, Tensor> max_pool3d_with_indices(const Tensor& self, IntArrayRef size,
                                                   IntArrayRef stride, IntArrayRef padding,
                                                   IntArrayRef dilation, bool ceil_mode) {
  Tensor out;
  Tensor indices;
  max_pool3d(Form::kFunctional, self, size, stride, padding, dilation, ceil_mode, out, indices);
  return {std::move(out), std::move(indices)};
}

std::tuple<Tensor&, Tensor&> max_pool3d_with_indices_out(const Tensor& self, IntArrayRef size,
                                                         IntArrayRef stride, IntArrayRef padding,
                                                         IntArrayRef dilation, bool ceil_mode,
                                                         Tensor& out, Tensor& indices) {
  max_pool3d(Form::kOut, self, size, stride, padding, dilation, ceil_mode, out, indices);
  return {out, indices};
}

void adaptive_average_pool(Form form, int rank, const Tensor& self, IntArrayRef size, Tensor& out) {
  TORCH_CHECK(std::ssize(size) == rank, "adaptive_avg_pool", rank, "d: output_size must be ", rank);
  TORCH_CHECK(self.dim() == rank + 1 || self.dim() == rank + 2, "adaptive_avg_pool", rank,
              "d(): Expected ", rank + 1, "D or ", rank + 2, "D tensor, but got ", self.sizes());
  // PyTorch allows a batch without channels in 2-D only.
  for (int64_t dim = rank == 2 ? self.dim() - 2 : 1; dim < self.dim(); ++dim) {
    TORCH_CHECK(self.size(dim) > 0, "adaptive_avg_pool", rank,
                "d(): Expected input to have non-zero size for non-batch dimensions, but input has "
                "sizes ",
                self.sizes(), " with dimension ", dim, " being empty");
  }
  at::DimVector sizes(self.sizes());
  std::ranges::copy(size, sizes.end() - rank);
  const at::MemoryFormat format =
      rank == 2 ? self.suggest_memory_format() : at::MemoryFormat::Contiguous;
  structured::set_output(form, out, sizes, {}, self.options().memory_format(format));
  ops::average_pool(gpu_of(self), view_of(self), Windows::adaptive(rank), {}, view_of(out));
}

void add_adaptive_average_pool(torch::Library& library, int rank, Overloads names) {
  add_kernel(library, names.functional, [rank](const Tensor& self, IntArrayRef size) {
    Tensor out;
    adaptive_average_pool(Form::kFunctional, rank, self, size, out);
    return out;
  });
  add_kernel(library, names.out,
             [rank](const Tensor& self, IntArrayRef size, Tensor& out) -> Tensor& {
               adaptive_average_pool(Form::kOut, rank, self, size, out);
               return out;
             });
}

ops::Dims for_each_dimension(int rank, IntArrayRef values) {
  return values.size() == 1 ? ops::Dims::filled(rank, values[0]) : dims_of(values);
}

}  // namespace

Windows sliding(int rank, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                IntArrayRef dilation) {
  return Windows::sliding(for_each_dimension(rank, size),
                          for_each_dimension(rank, stride.empty() ? size : stride),
                          for_each_dimension(rank, padding), for_each_dimension(rank, dilation));
}

at::DimVector max_pool3d_sizes(const Tensor& self, IntArrayRef kernel_size,
                               IntArrayRef kernel_stride, IntArrayRef kernel_padding,
                               IntArrayRef kernel_dilation, bool ceil_mode) {
  check_max_pool3d_arguments(self, kernel_size, kernel_stride, kernel_padding, kernel_dilation);
  const Windows windows = sliding(3, kernel_size, kernel_stride, kernel_padding, kernel_dilation);
  at::DimVector sizes(self.sizes());
  const IntArrayRef in = self.sizes().slice(self.dim() - 3);
  int64_t* const out = sizes.end() - 3;
  for (int dim = 0; dim < 3; ++dim) {
    out[dim] =
        at::native::pooling_output_shape(in[dim], windows.sizes[dim], windows.padding[dim],
                                         windows.strides[dim], windows.dilations[dim], ceil_mode);
  }
  const auto narrow = [](const ops::Dims& values) {
    const auto item = [&](int dim) { return at::native::safe_downcast<int, int64_t>(values[dim]); };
    return std::array{item(0), item(1), item(2)};
  };
  const auto size = narrow(windows.sizes);
  const auto stride = narrow(windows.strides);
  const auto padding = narrow(windows.padding);
  const auto dilation = narrow(windows.dilations);
  at::native::pool3d_shape_check(self, self.size(-4), size[0], size[1], size[2], stride[0],
                                 stride[1], stride[2], padding[0], padding[1], padding[2],
                                 dilation[0], dilation[1], dilation[2], in[0], in[1], in[2], out[0],
                                 out[1], out[2], "max_pool3d_with_indices()");
  return sizes;
}

// For max_pool3d, an input without a batch dimension can be channels-last too.
at::DimVector max_pool3d_strides(const Tensor& self, IntArrayRef sizes) {
  const bool is_channels_last =
      self.dim() == 5 ? self.suggest_memory_format() == at::MemoryFormat::ChannelsLast3d
                      : !self.is_contiguous() &&
                            self.unsqueeze(0).is_contiguous(at::MemoryFormat::ChannelsLast3d);
  if (!is_channels_last) return {};
  return at::DimVector(c10::get_channels_last_strides_3d(sizes));
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_structured<structured_avg_pool2d>(library, {"avg_pool2d", "avg_pool2d.out"}, average_pool<2>);
  add_structured<structured_avg_pool3d>(library, {"avg_pool3d", "avg_pool3d.out"}, average_pool<3>);
  add_adaptive_average_pool(library, 2, {"_adaptive_avg_pool2d", "adaptive_avg_pool2d.out"});
  add_adaptive_average_pool(library, 3, {"_adaptive_avg_pool3d", "adaptive_avg_pool3d.out"});

  add_structured<structured_max_pool2d_with_indices, 2>(
      library, {"max_pool2d_with_indices", "max_pool2d_with_indices.out"}, max_pool2d_with_indices);
  add_kernel(library, "max_pool3d_with_indices", max_pool3d_with_indices);
  add_kernel(library, "max_pool3d_with_indices.out", max_pool3d_with_indices_out);
  add_structured<structured_adaptive_max_pool2d, 2>(
      library, {"adaptive_max_pool2d", "adaptive_max_pool2d.out"}, adaptive_max_pool<2>);
  add_structured<structured_adaptive_max_pool3d, 2>(
      library, {"adaptive_max_pool3d", "adaptive_max_pool3d.out"}, adaptive_max_pool<3>);
}

// With a kernel for the device itself, torch.export would no longer decompose this operator.
TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  add_kernel(library, "max_pool2d", max_pool2d);
}

}  // namespace pumice::aten
