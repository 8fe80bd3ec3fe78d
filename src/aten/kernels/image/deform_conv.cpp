// torchvision's deform_conv2d.
#include "ops/image/deform_conv/deform_conv.h"

#include "aten/kernels/image/torchvision.h"

namespace pumice::aten {
namespace {

ops::View view_like(const Tensor& input, const char* name, const Tensor& tensor) {
  TORCH_CHECK(tensor.dtype() == input.dtype(), "deform_conv2d(): expected ", name, " of type ",
              input.scalar_type(), ", but got ", tensor.scalar_type());
  return view_of(tensor);
}

ops::DeformableConvolution describe(const Tensor& input, const Tensor& weight, const Tensor& offset,
                                    const Tensor& mask, const Tensor& bias, const ops::Dims& stride,
                                    const ops::Dims& padding, const ops::Dims& dilation,
                                    int64_t groups, int64_t offset_groups, bool uses_mask) {
  TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(), "\"deform_conv2d\" not implemented for '",
                              input.scalar_type(), "'");
  // torchvision adds it last, and so may promote the result.
  if (at::promoteTypes(input.scalar_type(), bias.scalar_type()) != input.scalar_type()) {
    fail<Unsupported>("its bias has a wider dtype than its input");
  }
  return {.input = view_of(input),
          .weight = view_like(input, "a weight", weight),
          .offset = view_like(input, "an offset", offset),
          .mask = uses_mask ? std::optional(view_like(input, "a mask", mask)) : std::nullopt,
          .stride = stride,
          .padding = padding,
          .dilation = dilation,
          .groups = groups,
          .offset_groups = offset_groups};
}

Tensor deform_conv(const Tensor& input, const Tensor& weight, const Tensor& offset,
                   const Tensor& mask, const Tensor& bias, int64_t stride_y, int64_t stride_x,
                   int64_t padding_y, int64_t padding_x, int64_t dilation_y, int64_t dilation_x,
                   int64_t groups, int64_t offset_groups, bool uses_mask) {
  const ops::DeformableConvolution convolution =
      describe(input, weight, offset, mask, bias, {stride_y, stride_x}, {padding_y, padding_x},
               {dilation_y, dilation_x}, groups, offset_groups, uses_mask);
  const ops::Dims sizes = convolution.output_sizes();
  Tensor out = empty({sizes.begin(), sizes.end()}, input.options());
  const Tensor biases = bias.flatten();
  ops::deform_conv(gpu_of(input), convolution, view_of(biases), view_of(out));
  return out;
}

std::tuple<Tensor, Tensor, Tensor, Tensor, Tensor> deform_conv_backward(
    const Tensor& grad, const Tensor& input, const Tensor& weight, const Tensor& offset,
    const Tensor& mask, const Tensor& bias, int64_t stride_y, int64_t stride_x, int64_t padding_y,
    int64_t padding_x, int64_t dilation_y, int64_t dilation_x, int64_t groups,
    int64_t offset_groups, bool uses_mask) {
  const ops::DeformableConvolution convolution =
      describe(input, weight, offset, mask, bias, {stride_y, stride_x}, {padding_y, padding_x},
               {dilation_y, dilation_x}, groups, offset_groups, uses_mask);
  leave_to_cpu_if_deterministic("deform_conv2d_backward");
  const auto like = [](const Tensor& tensor) { return empty(tensor.sizes(), tensor.options()); };
  Tensor input_grad = like(input);
  Tensor weight_grad = like(weight);
  Tensor offset_grad = like(offset);
  Tensor mask_grad = like(mask);
  Tensor bias_grad = like(bias);
  if (!uses_mask) mask_grad.zero_();
  const Tensor upstream = grad.contiguous();
  ops::deform_conv_backward(gpu_of(input), convolution, view_like(input, "a gradient", upstream),
                            {.input = view_of(input_grad),
                             .weight = view_of(weight_grad),
                             .offset = view_of(offset_grad),
                             .mask = uses_mask ? std::optional(view_of(mask_grad)) : std::nullopt,
                             .bias = view_of(bias_grad.flatten())});
  return {std::move(input_grad), std::move(weight_grad), std::move(offset_grad),
          std::move(mask_grad), std::move(bias_grad)};
}

}  // namespace

TORCH_LIBRARY_IMPL(torchvision, PrivateUse1, library) {
  add_kernel(library, "torchvision::deform_conv2d", deform_conv);
  add_kernel(library, "torchvision::_deform_conv2d_backward", deform_conv_backward);
}

TORCH_LIBRARY_IMPL(torchvision, AutocastPrivateUse1, library) {
  add_float32_autocast(library, "torchvision::deform_conv2d");
}

}  // namespace pumice::aten
