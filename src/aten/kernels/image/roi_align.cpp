// torchvision's roi_align. The dispatcher keeps these kernels until torchvision declares the
// operators, so it may be imported at any time, or never.
#include "ops/image/roi_align/roi_align.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

// `features` is the input or the output's gradient.
void check_arguments(const Tensor& features, const Tensor& rois) {
  TORCH_CHECK(rois.dim() == 2 && rois.size(1) == 5, "rois must have shape as Tensor[K, 5]");
  TORCH_CHECK(features.dim() == 4, "roi_align(): expected a 4D tensor, but got ", features.sizes());
  TORCH_CHECK(features.scalar_type() == rois.scalar_type(), "roi_align(): expected rois of type ",
              features.scalar_type(), ", but got ", rois.scalar_type());
  TORCH_CHECK_NOT_IMPLEMENTED(features.is_floating_point(), "\"roi_align\" not implemented for '",
                              features.scalar_type(), "'");
}

Tensor roi_align(const Tensor& input, const Tensor& rois, double scale, int64_t rows,
                 int64_t columns, int64_t samples, bool is_aligned) {
  check_arguments(input, rois);
  Tensor out = empty({rois.size(0), input.size(1), rows, columns}, input.options());
  ops::roi_align(gpu_of(input), view_of(input), view_of(rois), {scale, samples, is_aligned},
                 view_of(out));
  return out;
}

Tensor roi_align_backward(const Tensor& grad, const Tensor& rois, double scale, int64_t rows,
                          int64_t columns, int64_t batch, int64_t channels, int64_t height,
                          int64_t width, int64_t samples, bool is_aligned) {
  check_arguments(grad, rois);
  const std::array sizes = {rois.size(0), channels, rows, columns};
  TORCH_CHECK(grad.sizes() == IntArrayRef(sizes), "roi_align(): expected a gradient of sizes ",
              IntArrayRef(sizes), ", but got ", grad.sizes());
  at::globalContext().alertNotDeterministic("roi_align_backward_kernel");
  Tensor grad_input = empty({batch, channels, height, width}, grad.options());
  ops::roi_align_backward(gpu_of(grad), view_of(grad), view_of(rois), {scale, samples, is_aligned},
                          view_of(grad_input));
  return grad_input;
}

Tensor widened(const Tensor& tensor) {
  return at::isReducedFloatingType(tensor.scalar_type()) ? tensor.to(at::kFloat) : tensor;
}

// As on CUDA, it computes in float32, and the result has the input's dtype.
Tensor roi_align_under_autocast(const Tensor& input, const Tensor& rois, double scale, int64_t rows,
                                int64_t columns, int64_t samples, bool is_aligned) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::DispatchKey::AutocastPrivateUse1);
  static const auto dispatched = c10::Dispatcher::singleton()
                                     .findSchemaOrThrow("torchvision::roi_align", "")
                                     .typed<decltype(roi_align)>();
  return dispatched.call(widened(input), widened(rois), scale, rows, columns, samples, is_aligned)
      .to(input.scalar_type());
}

}  // namespace

TORCH_LIBRARY_IMPL(torchvision, PrivateUse1, library) {
  add_kernel(library, "torchvision::roi_align", roi_align);
  add_kernel(library, "torchvision::_roi_align_backward", roi_align_backward);
}

TORCH_LIBRARY_IMPL(torchvision, AutocastPrivateUse1, library) {
  library.impl("torchvision::roi_align", roi_align_under_autocast);
}

}  // namespace pumice::aten
