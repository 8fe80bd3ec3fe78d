// The operators behind torch.nn.functional.interpolate.
#include "ops/image/upsample/upsample.h"

#include <ATen/ops/_upsample_bicubic2d_aa_backward_meta.h>
#include <ATen/ops/_upsample_bicubic2d_aa_meta.h>
#include <ATen/ops/_upsample_bilinear2d_aa_backward_meta.h>
#include <ATen/ops/_upsample_bilinear2d_aa_meta.h>
#include <ATen/ops/_upsample_nearest_exact1d_backward_meta.h>
#include <ATen/ops/_upsample_nearest_exact1d_meta.h>
#include <ATen/ops/_upsample_nearest_exact2d_backward_meta.h>
#include <ATen/ops/_upsample_nearest_exact2d_meta.h>
#include <ATen/ops/_upsample_nearest_exact3d_backward_meta.h>
#include <ATen/ops/_upsample_nearest_exact3d_meta.h>
#include <ATen/ops/upsample_bicubic2d_backward_meta.h>
#include <ATen/ops/upsample_bicubic2d_meta.h>
#include <ATen/ops/upsample_bilinear2d_backward_meta.h>
#include <ATen/ops/upsample_bilinear2d_meta.h>
#include <ATen/ops/upsample_linear1d_backward_meta.h>
#include <ATen/ops/upsample_linear1d_meta.h>
#include <ATen/ops/upsample_nearest1d_backward_meta.h>
#include <ATen/ops/upsample_nearest1d_meta.h>
#include <ATen/ops/upsample_nearest2d_backward_meta.h>
#include <ATen/ops/upsample_nearest2d_meta.h>
#include <ATen/ops/upsample_nearest3d_backward_meta.h>
#include <ATen/ops/upsample_nearest3d_meta.h>
#include <ATen/ops/upsample_trilinear3d_backward_meta.h>
#include <ATen/ops/upsample_trilinear3d_meta.h>

#include "aten/core/structured.h"

#if __has_include(<ATen/ops/_upsample_lanczos2d_aa_meta.h>)
#define PUMICE_HAS_LANCZOS
#include <ATen/ops/_upsample_lanczos2d_aa_backward_meta.h>
#include <ATen/ops/_upsample_lanczos2d_aa_meta.h>
#endif

namespace pumice::aten {
namespace {

using ops::Filter;

// The body of every upsample operator, forward and backward. Their signatures differ only between
// the size and the output, so the overloads of run() consume those arguments by type. An
// `input_size` there marks a backward operator.
class Resize {
 public:
  explicit Resize(Filter filter, bool from_corners = false) : resizing_{filter, from_corners, {}} {}

  static Resize antialiased(Filter filter) {
    Resize resize(filter);
    resize.resizing_.antialias = true;
    return resize;
  }

  template <class... Rest>
  void operator()(const Tensor& input, IntArrayRef /*size*/, const Rest&... rest) const {
    Resize(*this).run(input, rest...);
  }

 private:
  template <class... Rest>
  void run(const Tensor& grad, IntArrayRef /*input_size*/, const Rest&... rest) {
    function_ = ops::upsample_backward;
    run(grad, rest...);
  }

  template <class... Rest>
  void run(const Tensor& input, bool align_corners, const Rest&... rest) {
    resizing_.from_corners = align_corners;
    run(input, rest...);
  }

  template <class... Rest>
  void run(const Tensor& input, std::optional<double> scale_factor, const Rest&... rest) {
    resizing_.scale_factors[factor_count_++] = scale_factor;
    run(input, rest...);
  }

  void run(const Tensor& input, const Tensor& out) const {
    TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point() || input.scalar_type() == at::kByte,
                                "\"upsample\" not implemented for '", input.scalar_type(), "'");
    function_(gpu_of(input), view_of(input), resizing_, view_of(out));
  }

  ops::Resizing resizing_;
  decltype(&ops::upsample) function_ = ops::upsample;
  size_t factor_count_ = 0;
};

}  // namespace

#define ADD_RESIZE(name, body)                                                       \
  add_structured<at::meta::structured_##name>(library, {#name, #name ".out"}, body); \
  add_structured<at::meta::structured_##name##_backward>(                            \
      library, {#name "_backward", #name "_backward.grad_input"}, body)

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  const Resize nearest(Filter::kNearest, /*from_corners=*/true);
  const Resize nearest_exact(Filter::kNearest);
  const Resize linear(Filter::kLinear);
  ADD_RESIZE(upsample_nearest1d, nearest);
  ADD_RESIZE(upsample_nearest2d, nearest);
  ADD_RESIZE(upsample_nearest3d, nearest);
  ADD_RESIZE(_upsample_nearest_exact1d, nearest_exact);
  ADD_RESIZE(_upsample_nearest_exact2d, nearest_exact);
  ADD_RESIZE(_upsample_nearest_exact3d, nearest_exact);
  ADD_RESIZE(upsample_linear1d, linear);
  ADD_RESIZE(upsample_bilinear2d, linear);
  ADD_RESIZE(upsample_trilinear3d, linear);
  ADD_RESIZE(upsample_bicubic2d, Resize(Filter::kCubic));
  ADD_RESIZE(_upsample_bilinear2d_aa, Resize::antialiased(Filter::kLinear));
  ADD_RESIZE(_upsample_bicubic2d_aa, Resize::antialiased(Filter::kCubic));
#ifdef PUMICE_HAS_LANCZOS
  ADD_RESIZE(_upsample_lanczos2d_aa, Resize::antialiased(Filter::kLanczos));
#endif
}

}  // namespace pumice::aten
