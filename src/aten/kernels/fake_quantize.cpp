// Fake quantization and its fused observer. Scales, zero points and switches stay on the device.
#include "ops/fake_quantize/fake_quantize.h"

#include <ATen/ops/empty_like.h>

#include <limits>

#include "aten/core/kernel.h"
#include "ops/fake_quantize/observer.h"

namespace pumice::aten {
namespace {

using ops::View;
using Masked = std::tuple<Tensor, Tensor>;
using Gradients = std::tuple<Tensor, Tensor, Tensor>;

// The first element, with `rank` dimensions.
View first_of(const Tensor& tensor, int64_t rank = 0) {
  TORCH_CHECK(tensor.numel() > 0, "a scale, zero point or switch of fake quantization is empty");
  ops::Dims sizes;
  for (int64_t dim = 0; dim < rank; ++dim) sizes.push_back(1);
  return View::contiguous(pointer_of(tensor), dtype_of(tensor.scalar_type()), sizes);
}

View only_element_of(const Tensor& tensor) {
  TORCH_CHECK(tensor.numel() == 1, "a Tensor with ", tensor.numel(),
              " elements cannot be converted to Scalar");
  return first_of(tensor);
}

// A vector, as it broadcasts to the channels of `input`.
View along(const Tensor& vector, const Tensor& input, int64_t axis) {
  View view = view_of(vector);
  for (int dim = 0; dim < input.dim(); ++dim) {
    if (dim != axis) view = view.unsqueezed(dim);
  }
  return view;
}

void check_channels(const Tensor& self, const Tensor& scale, const Tensor& zero_point,
                    int64_t axis) {
  TORCH_CHECK(scale.dim() == 1, "scale should be a 1-D tensor");
  TORCH_CHECK(zero_point.dim() == 1, "zero point should be a 1-D tensor");
  TORCH_CHECK(scale.numel() == zero_point.numel(),
              "scale and zero-point need to have the same dimensions");
  TORCH_CHECK(scale.numel() == self.size(axis),
              "dimensions of scale and zero-point are not consistent with input tensor");
  TORCH_CHECK(axis >= 0, "`axis` must be between 0 and number of dimensions of input");
}

Masked run(const Tensor& self, const ops::AffineLevels& levels,
           const std::optional<View>& enabled = {}) {
  const Tensor out = at::empty_like(self);
  const Tensor mask = at::empty_like(self, at::kBool);
  ops::fake_quantize(gpu_of(self), view_of(self), levels, view_of(out), view_of(mask), enabled);
  return {out, mask};
}

Masked per_tensor(const Tensor& self, double scale, int64_t zero_point, int64_t min, int64_t max) {
  TORCH_CHECK(min > max || (zero_point >= min && zero_point <= max),
              "`zero_point` must be between `quant_min` and `quant_max`.");
  return run(self, {Scalar(scale), Scalar(zero_point), {min, max}});
}

Masked per_tensor_by_tensors(const Tensor& self, const Tensor& scale, const Tensor& zero_point,
                             const Tensor& enabled, int64_t min, int64_t max) {
  // Any of these may be a 0-dim CPU tensor.
  const std::array moved = {scale.to(self.device()), zero_point.to(self.device()),
                            enabled.to(self.device())};
  return run(self, {only_element_of(moved[0]), only_element_of(moved[1]), {min, max}},
             only_element_of(moved[2]));
}

Masked per_channel(const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t axis,
                   int64_t min, int64_t max) {
  TORCH_CHECK(scale.is_floating_point(), "Scale must be Float, found ", scale.scalar_type());
  TORCH_CHECK(zero_point.scalar_type() == at::kInt || zero_point.is_floating_point(),
              "Zero-point must be Int32, Float or Half, found ", zero_point.scalar_type());
  check_channels(self, scale, zero_point, axis);
  const bool has_fractions = zero_point.is_floating_point();
  Masked results = run(
      self, {along(scale, self, axis), along(zero_point, self, axis), {min, max}, has_fractions});
  if (!has_fractions) ops::assert_within(gpu_of(self), view_of(zero_point), {min, max});
  return results;
}

// The view of a learned parameter, or of its gradient. Only the first element of a per-tensor one
// counts.
View learned_view(const Tensor& parameter, const Tensor& self, std::optional<int64_t> axis) {
  return axis ? along(parameter, self, *axis) : first_of(parameter, self.dim());
}

ops::LearnedLevels learned_levels(const Tensor& self, const Tensor& scale, const Tensor& zero_point,
                                  std::optional<int64_t> axis, ops::QuantizedRange range) {
  if (axis) check_channels(self, scale, zero_point, *axis);
  return {learned_view(scale, self, axis), learned_view(zero_point, self, axis), range,
          axis.has_value()};
}

Tensor learned(const Tensor& self, const Tensor& scale, const Tensor& zero_point,
               std::optional<int64_t> axis, ops::QuantizedRange range) {
  Tensor out = at::empty_like(self);
  ops::fake_quantize_learned(gpu_of(self), view_of(self),
                             learned_levels(self, scale, zero_point, axis, range), view_of(out));
  return out;
}

Gradients learned_backward(const Tensor& grad, const Tensor& self, const Tensor& scale,
                           const Tensor& zero_point, std::optional<int64_t> axis,
                           ops::QuantizedRange range, double factor) {
  TORCH_CHECK(grad.sizes() == self.sizes(), "`X` and `dY` are not the same size");
  TORCH_CHECK(range.min <= 0 && range.max >= 0, "Expecting `quant_min` <= 0 and `quant_max` >= 0");
  const ops::LearnedLevels levels = learned_levels(self, scale, zero_point, axis, range);
  const int64_t channels = axis ? self.size(*axis) : 1;
  const Tensor of_input = at::empty_like(self);
  const Tensor of_scale = empty({channels}, scale.options());
  const Tensor of_zero_point = empty({channels}, zero_point.options());
  ops::fake_quantize_learned_backward(gpu_of(self), view_of(grad), view_of(self), levels, factor,
                                      {view_of(of_input), learned_view(of_scale, self, axis),
                                       learned_view(of_zero_point, self, axis)});
  return {of_input, of_scale, of_zero_point};
}

Masked observe_and_quantize(const Tensor& self, const Tensor& observer_on,
                            const Tensor& fake_quant_on, Tensor& running_min, Tensor& running_max,
                            Tensor& scale, Tensor& zero_point, double averaging_constant,
                            int64_t min, int64_t max, int64_t axis, bool is_per_channel,
                            bool is_symmetric) {
  TORCH_CHECK(axis < self.dim(),
              "Error in fused_moving_avg_obs_fake_quant: ch_axis must be < self.dim()");
  std::optional<int> channel_dim;
  if (is_per_channel) channel_dim = c10::maybe_wrap_dim(axis, self.dim());
  if (channel_dim && running_min.numel() == 0) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const int64_t channels = self.size(axis);
    running_min.resize_(channels).fill_(kInfinity);
    running_max.resize_(channels).fill_(-kInfinity);
    scale.resize_(channels).fill_(1);
    zero_point.resize_(channels).fill_(0);
  }
  const auto vector = [](const Tensor& tensor) { return ops::at_least_1d(view_of(tensor)); };
  const View quantizes = only_element_of(fake_quant_on);
  ops::observe(gpu_of(self), view_of(self), channel_dim,
               {.observes = only_element_of(observer_on),
                .quantizes = quantizes,
                .running_min = vector(running_min),
                .running_max = vector(running_max),
                .scale = vector(scale),
                .zero_point = vector(zero_point),
                .averaging_constant = averaging_constant,
                .range = {min, max},
                .is_symmetric = is_symmetric});
  const auto spread = [&](const Tensor& tensor) {
    return tensor.numel() == 1 ? first_of(tensor) : along(tensor, self, channel_dim.value_or(0));
  };
  const bool adds_first = is_per_channel && zero_point.is_floating_point();
  return run(self, {spread(scale), spread(zero_point), {min, max}, adds_first}, quantizes);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "fake_quantize_per_tensor_affine_cachemask", per_tensor);
  add_kernel(library, "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
             per_tensor_by_tensors);
  add_kernel(library, "fake_quantize_per_channel_affine_cachemask", per_channel);
  add_kernel(library, "_fused_moving_avg_obs_fq_helper", observe_and_quantize);

  add_kernel(library, "_fake_quantize_learnable_per_tensor_affine",
             [](const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t min,
                int64_t max,
                double /*factor*/) { return learned(self, scale, zero_point, {}, {min, max}); });
  add_kernel(library, "_fake_quantize_learnable_per_channel_affine",
             [](const Tensor& self, const Tensor& scale, const Tensor& zero_point, int64_t axis,
                int64_t min, int64_t max,
                double /*factor*/) { return learned(self, scale, zero_point, axis, {min, max}); });
  add_kernel(library, "_fake_quantize_learnable_per_tensor_affine_backward",
             [](const Tensor& grad, const Tensor& self, const Tensor& scale,
                const Tensor& zero_point, int64_t min, int64_t max, double factor) {
               return learned_backward(grad, self, scale, zero_point, {}, {min, max}, factor);
             });
  add_kernel(library, "_fake_quantize_learnable_per_channel_affine_backward",
             [](const Tensor& grad, const Tensor& self, const Tensor& scale,
                const Tensor& zero_point, int64_t axis, int64_t min, int64_t max, double factor) {
               return learned_backward(grad, self, scale, zero_point, axis, {min, max}, factor);
             });
}

}  // namespace pumice::aten
