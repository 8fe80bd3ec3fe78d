// torchvision's roi_align, roi_pool, ps_roi_align and ps_roi_pool.
#include "ops/image/roi/roi.h"

#include "aten/kernels/image/torchvision.h"
#include "ops/elementwise/elementwise.h"
#include "ops/factories/sequence.h"

namespace pumice::aten {
namespace {

using ops::RoiPooling;
using enum RoiPooling::Method;

// `features` is the input or the output's gradient.
void check_arguments(const char* name, const Tensor& features, const Tensor& rois) {
  TORCH_CHECK(rois.dim() == 2 && rois.size(1) == 5, "rois must have shape as Tensor[K, 5]");
  TORCH_CHECK(features.dim() == 4, name, "(): expected a 4D tensor, but got ", features.sizes());
  TORCH_CHECK(features.scalar_type() == rois.scalar_type(), name, "(): expected rois of type ",
              features.scalar_type(), ", but got ", rois.scalar_type());
  TORCH_CHECK_NOT_IMPLEMENTED(features.is_floating_point(), "\"", name, "\" not implemented for '",
                              features.scalar_type(), "'");
}

at::DimVector output_sizes(const RoiPooling& pooling, const Tensor& rois, int64_t channels,
                           int64_t rows, int64_t columns) {
  if (!pooling.is_position_sensitive) return {rois.size(0), channels, rows, columns};
  TORCH_CHECK(rows > 0 && columns > 0 && channels % rows == 0 && channels / rows % columns == 0,
              "input channels must be a multiple of pooling height * pooling width");
  return {rois.size(0), channels / rows / columns, rows, columns};
}

// The second result is a maximum's argmax, or the input's channel of each position-sensitive bin.
std::tuple<Tensor, Tensor> forward(const char* name, RoiPooling pooling, const Tensor& input,
                                   const Tensor& rois, int64_t rows, int64_t columns) {
  check_arguments(name, input, rois);
  gpu::Device& device = gpu_of(input);
  Tensor out = empty(output_sizes(pooling, rois, input.size(1), rows, columns), input.options());
  Tensor sources;
  if (pooling.method == kMaximum || pooling.is_position_sensitive) {
    sources = empty(out.sizes(), input.options().dtype(at::kInt));
  }
  if (pooling.method == kMaximum) pooling.argmax = view_of(sources);
  ops::pool_rois(device, view_of(input), view_of(rois), pooling, view_of(out));
  if (pooling.is_position_sensitive && out.numel() > 0) {
    const ops::Scratch channels(device, DType::kInt32, {input.size(1)});
    ops::arange(device, 0, 1, channels.view());
    ops::copy(device, channels.view(), view_of(sources.flatten(1)));
  }
  return {std::move(out), std::move(sources)};
}

Tensor backward(const char* name, const RoiPooling& pooling, const Tensor& grad, const Tensor& rois,
                int64_t rows, int64_t columns, IntArrayRef input_sizes) {
  check_arguments(name, grad, rois);
  const at::DimVector sizes = output_sizes(pooling, rois, input_sizes[1], rows, columns);
  TORCH_CHECK(grad.sizes() == IntArrayRef(sizes), name, "(): expected a gradient of sizes ",
              IntArrayRef(sizes), ", but got ", grad.sizes());
  Tensor grad_input = empty(input_sizes, grad.options());
  ops::pool_rois_backward(gpu_of(grad), view_of(grad), view_of(rois), pooling, view_of(grad_input));
  return grad_input;
}

Tensor roi_align(const Tensor& input, const Tensor& rois, double scale, int64_t rows,
                 int64_t columns, int64_t samples, bool is_aligned) {
  const RoiPooling pooling{kAlign, scale, false, samples, is_aligned};
  return std::get<0>(forward("roi_align", pooling, input, rois, rows, columns));
}

Tensor roi_align_backward(const Tensor& grad, const Tensor& rois, double scale, int64_t rows,
                          int64_t columns, int64_t batch, int64_t channels, int64_t height,
                          int64_t width, int64_t samples, bool is_aligned) {
  at::Context::alertNotDeterministic("roi_align_backward_kernel");
  return backward("roi_align", {kAlign, scale, false, samples, is_aligned}, grad, rois, rows,
                  columns, {batch, channels, height, width});
}

std::tuple<Tensor, Tensor> roi_pool(const Tensor& input, const Tensor& rois, double scale,
                                    int64_t rows, int64_t columns) {
  return forward("roi_pool", {kMaximum, scale}, input, rois, rows, columns);
}

Tensor roi_pool_backward(const Tensor& grad, const Tensor& rois, const Tensor& argmax, double scale,
                         int64_t rows, int64_t columns, int64_t batch, int64_t channels,
                         int64_t height, int64_t width) {
  leave_to_cpu_if_deterministic("roi_pool_backward_kernel");
  const Tensor places = argmax.contiguous();
  return backward("roi_pool", {.method = kMaximum, .scale = scale, .argmax = view_of(places)}, grad,
                  rois, rows, columns, {batch, channels, height, width});
}

std::tuple<Tensor, Tensor> ps_roi_align(const Tensor& input, const Tensor& rois, double scale,
                                        int64_t rows, int64_t columns, int64_t samples) {
  return forward("ps_roi_align", {kAlign, scale, true, samples, true}, input, rois, rows, columns);
}

Tensor ps_roi_align_backward(const Tensor& grad, const Tensor& rois, const Tensor& /*mapping*/,
                             double scale, int64_t rows, int64_t columns, int64_t samples,
                             int64_t batch, int64_t channels, int64_t height, int64_t width) {
  leave_to_cpu_if_deterministic("ps_roi_align_backward_kernel");
  return backward("ps_roi_align", {kAlign, scale, true, samples, true}, grad, rois, rows, columns,
                  {batch, channels, height, width});
}

std::tuple<Tensor, Tensor> ps_roi_pool(const Tensor& input, const Tensor& rois, double scale,
                                       int64_t rows, int64_t columns) {
  return forward("ps_roi_pool", {kMean, scale, true}, input, rois, rows, columns);
}

Tensor ps_roi_pool_backward(const Tensor& grad, const Tensor& rois, const Tensor& /*mapping*/,
                            double scale, int64_t rows, int64_t columns, int64_t batch,
                            int64_t channels, int64_t height, int64_t width) {
  leave_to_cpu_if_deterministic("ps_roi_pool_backward_kernel");
  return backward("ps_roi_pool", {kMean, scale, true}, grad, rois, rows, columns,
                  {batch, channels, height, width});
}

}  // namespace

TORCH_LIBRARY_IMPL(torchvision, PrivateUse1, library) {
  add_kernel(library, "torchvision::roi_align", roi_align);
  add_kernel(library, "torchvision::_roi_align_backward", roi_align_backward);
  add_kernel(library, "torchvision::roi_pool", roi_pool);
  add_kernel(library, "torchvision::_roi_pool_backward", roi_pool_backward);
  add_kernel(library, "torchvision::ps_roi_align", ps_roi_align);
  add_kernel(library, "torchvision::_ps_roi_align_backward", ps_roi_align_backward);
  add_kernel(library, "torchvision::ps_roi_pool", ps_roi_pool);
  add_kernel(library, "torchvision::_ps_roi_pool_backward", ps_roi_pool_backward);
}

TORCH_LIBRARY_IMPL(torchvision, AutocastPrivateUse1, library) {
  add_float32_autocast(library, "torchvision::roi_align");
  add_float32_autocast(library, "torchvision::roi_pool");
  add_float32_autocast(library, "torchvision::ps_roi_align");
  add_float32_autocast(library, "torchvision::ps_roi_pool");
}

}  // namespace pumice::aten
