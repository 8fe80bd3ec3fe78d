// Convolution. ATen checks the shapes, and makes a 1-D convolution 2-D, before it arrives here.
#include "ops/convolution/convolution.h"

#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>

#include "aten/core/kernel.h"

namespace pumice::aten {
namespace {

void check_same_type(const Tensor& input, const Tensor& other, const char* name) {
  TORCH_CHECK(input.dtype() == other.dtype(), "Input type (", input.dtype(), ") and ", name,
              " type (", other.dtype(), ") should be the same");
}

Tensor convolve(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  const ops::Convolution convolution{view_of(input),  view_of(weight),  view_of(bias),
                                     dims_of(stride), dims_of(padding), dims_of(dilation),
                                     groups};
  at::DimVector sizes{input.size(0), weight.size(0)};
  for (int dim = 0; dim < convolution.stride.size(); ++dim) {
    const int64_t reach = dilation[dim] * (weight.size(2 + dim) - 1) + 1;
    sizes.push_back((input.size(2 + dim) + 2 * padding[dim] - reach) / stride[dim] + 1);
  }
  // Channels-last if either tensor is, as on CUDA.
  at::MemoryFormat format = input.suggest_memory_format();
  if (format == at::MemoryFormat::Contiguous) format = weight.suggest_memory_format();
  Tensor out = empty(sizes, input.options().memory_format(format));
  ops::convolve(gpu_of(out), convolution, view_of(out));
  return out;
}

// The CPU has no kernel under this operator's name, so the general fallback cannot serve it.
Tensor convolution(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                   IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                   bool is_transposed, IntArrayRef output_padding, int64_t groups) {
  const bool has_bias = bias && bias->defined();
  check_same_type(input, weight, "weight");
  if (has_bias) check_same_type(input, *bias, "bias");
  TORCH_CHECK_NOT_IMPLEMENTED(input.scalar_type() != at::kBool,
                              "\"convolution_vulkan\" not implemented for 'Bool'");
  try {
    if (is_transposed) fail<Unsupported>("transposed convolution has no Vulkan kernel");
    return convolve(input, weight, bias, stride, padding, dilation, groups);
  } catch (const Unsupported& reason) {
    note_fallback("aten::convolution", reason.what());
  }
  return at::convolution(input.cpu(), weight.cpu(), has_bias ? bias->cpu() : Tensor(), stride,
                         padding, dilation, is_transposed, output_padding, groups)
      .to(input.device());
}

std::tuple<Tensor, Tensor, Tensor> convolution_backward_on_cpu(
    const Tensor& gradient, const Tensor& input, const Tensor& weight, IntArrayRef stride,
    IntArrayRef padding, IntArrayRef dilation, bool is_transposed, IntArrayRef output_padding,
    int64_t groups, std::array<bool, 3> wanted) {
  note_fallback("aten::convolution_backward", "it has no Vulkan kernel");
  const std::array bias_sizes{gradient.size(1)};
  const auto on_device = [&](const auto&... each) {
    return std::tuple((each.defined() ? each.to(input.device()) : each)...);
  };
  return std::apply(on_device,
                    at::convolution_backward(gradient.cpu(), input.cpu(), weight.cpu(),
                                             IntArrayRef(bias_sizes), stride, padding, dilation,
                                             is_transposed, output_padding, groups, wanted));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  add_kernel(library, "convolution_overrideable", aten::convolution);
  add_kernel(library, "convolution_backward_overrideable", convolution_backward_on_cpu);
}

}  // namespace pumice::aten
