// Convolution. ATen checks most shapes, and makes a 1-D convolution 2-D, before it arrives here.
// The CPU has no kernels under these operators' names, so the general fallback cannot serve them.
#include "ops/convolution/convolution.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/convolution.h>
#include <ATen/ops/convolution_backward.h>
#include <ATen/ops/sum.h>

#include "aten/core/kernel.h"
#include "aten/core/optional_tensor.h"

namespace pumice::aten {
namespace {

using Gradients = std::tuple<Tensor, Tensor, Tensor>;

struct Geometry {
  IntArrayRef stride;
  IntArrayRef padding;
  IntArrayRef dilation;
  bool is_transposed;
  IntArrayRef output_padding;
  int64_t groups;
};

void check_same_type(const Tensor& input, const Tensor& other, const char* name) {
  TORCH_CHECK(input.dtype() == other.dtype(), "Input type (", input.dtype(), ") and ", name,
              " type (", other.dtype(), ") should be the same");
}

void check_operands(const Tensor& input, const Tensor& weight, const Geometry& geometry) {
  check_same_type(input, weight, "weight");
  TORCH_CHECK_NOT_IMPLEMENTED(input.scalar_type() != at::kBool,
                              "\"convolution_vulkan\" not implemented for 'Bool'");
  const size_t rank = 2 + geometry.stride.size();
  TORCH_CHECK(input.sizes().size() == rank && weight.sizes().size() == rank,
              "Expected input and weight to have ", rank, " dimensions, but got sizes ",
              input.sizes(), " and ", weight.sizes());
  TORCH_CHECK(std::ranges::all_of(geometry.dilation, [](int64_t each) { return each > 0; }),
              "dilation should be greater than zero, but got ", geometry.dilation);
}

at::DimVector output_sizes(const Tensor& input, const Tensor& weight, const Geometry& geometry) {
  at::DimVector sizes{input.size(0),
                      geometry.is_transposed ? weight.size(1) * geometry.groups : weight.size(0)};
  for (int dim = 0; dim < input.dim() - 2; ++dim) {
    const int64_t stride = geometry.stride[dim];
    const int64_t dilation = geometry.dilation[dim];
    const int64_t overhang = dilation * (weight.size(2 + dim) - 1) - 2 * geometry.padding[dim];
    if (!geometry.is_transposed) {
      sizes.push_back((input.size(2 + dim) - 1 - overhang) / stride + 1);
      continue;
    }
    const int64_t extra = geometry.output_padding[dim];
    TORCH_CHECK(extra < stride || extra < dilation,
                "output padding must be smaller than either stride or dilation, but got "
                "output_padding: ",
                geometry.output_padding, " stride: ", geometry.stride,
                " dilation: ", geometry.dilation);
    sizes.push_back((input.size(2 + dim) - 1) * stride + 1 + overhang + extra);
  }
  const IntArrayRef spatial = IntArrayRef(sizes).slice(2);
  TORCH_CHECK(std::ranges::all_of(spatial, [](int64_t size) { return size > 0; }),
              "Given input size per channel: ", input.sizes().slice(2),
              ". Calculated output size per channel: ", spatial, ". Output size is too small");
  return sizes;
}

// The result is channels-last if the input or the weight is, as on CUDA.
Tensor empty_images(IntArrayRef sizes, const Tensor& input, const Tensor& weight) {
  at::MemoryFormat format = input.suggest_memory_format();
  if (format == at::MemoryFormat::Contiguous) format = weight.suggest_memory_format();
  return empty(sizes, input.options().memory_format(format));
}

ops::Convolution convolution_of(const Tensor& input, const Tensor& weight,
                                const std::optional<Tensor>& bias, const Geometry& geometry) {
  return {view_of(input),           view_of(weight),           view_of(bias),
          dims_of(geometry.stride), dims_of(geometry.padding), dims_of(geometry.dilation),
          geometry.groups,          geometry.is_transposed};
}

Tensor convolution(const Tensor& input, const Tensor& weight, const std::optional<Tensor>& bias,
                   IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                   bool is_transposed, IntArrayRef output_padding, int64_t groups) {
  const Geometry geometry{stride, padding, dilation, is_transposed, output_padding, groups};
  const bool has_bias = is_given(bias);
  check_operands(input, weight, geometry);
  if (has_bias) check_same_type(input, *bias, "bias");
  try {
    Tensor out = empty_images(output_sizes(input, weight, geometry), input, weight);
    ops::convolve(gpu_of(out), convolution_of(input, weight, bias, geometry), view_of(out));
    return out;
  } catch (const Unsupported& reason) {
    note_fallback("aten::convolution", reason.what());
  }
  return at::convolution(input.cpu(), weight.cpu(), has_bias ? bias->cpu() : Tensor(), stride,
                         padding, dilation, is_transposed, output_padding, groups)
      .to(input.device());
}

// pumice::int8_convolution gives int32 sums, and pads with the input's zero point. This definition
// serves tracing and other devices: float64 holds those sums exactly.
Tensor int8_convolution_anywhere(const Tensor& input, const Tensor& weight, IntArrayRef stride,
                                 IntArrayRef padding, IntArrayRef dilation, int64_t groups,
                                 int64_t padding_value) {
  at::DimVector sides;
  for (const int64_t side : padding) sides.insert(sides.begin(), 2, side);
  const Tensor padded = at::constant_pad_nd(input.to(at::kDouble), sides, padding_value);
  const at::DimVector zeros(padding.size(), 0);
  return at::convolution(padded, weight.to(at::kDouble), std::nullopt, stride, zeros, dilation,
                         /*transposed=*/false, zeros, groups)
      .to(at::kInt);
}

// No check of ATen's comes before this one.
Tensor int8_convolution(const Tensor& input, const Tensor& weight, IntArrayRef stride,
                        IntArrayRef padding, IntArrayRef dilation, int64_t groups,
                        int64_t padding_value) {
  TORCH_CHECK(input.scalar_type() == at::kChar, "int8_convolution takes int8, not ", input.dtype());
  TORCH_CHECK(
      padding.size() == stride.size() && dilation.size() == stride.size(),
      "int8_convolution needs a stride, a padding and a dilation for each spatial dimension");
  TORCH_CHECK(
      groups > 0 && std::ranges::all_of(stride, [](int64_t each) { return each > 0; }) &&
          std::ranges::all_of(padding, [](int64_t each) { return each >= 0; }),
      "int8_convolution's groups and strides must be positive, and its padding not negative");
  const Geometry geometry{stride, padding, dilation, false, {}, groups};
  check_operands(input, weight, geometry);
  Tensor out = empty(output_sizes(input, weight, geometry),
                     input.options().dtype(at::kInt).memory_format(input.suggest_memory_format()));
  ops::Convolution convolution = convolution_of(input, weight, std::nullopt, geometry);
  convolution.padding_value = padding_value;
  ops::convolve(gpu_of(out), convolution, view_of(out));
  return out;
}

Gradients find_gradients(const Tensor& gradient, const Tensor& input, const Tensor& weight,
                         const Geometry& geometry, std::array<bool, 3> wanted) {
  std::optional<Tensor> of_input;
  std::optional<Tensor> of_weight;
  Tensor of_bias;
  if (wanted[0]) of_input = empty_images(input.sizes(), input, weight);
  if (wanted[1]) {
    of_weight =
        empty(weight.sizes(), weight.options().memory_format(weight.suggest_memory_format()));
  }
  ops::convolve_backward(gpu_of(gradient), convolution_of(input, weight, std::nullopt, geometry),
                         view_of(gradient), view_of(of_input), view_of(of_weight));
  if (wanted[2]) {
    at::DimVector summed{0};
    for (int64_t dim = 2; dim < gradient.dim(); ++dim) summed.push_back(dim);
    of_bias = at::sum(gradient, IntArrayRef(summed), false, gradient.scalar_type());
  }
  return {of_input.value_or(Tensor()), of_weight.value_or(Tensor()), of_bias};
}

Gradients convolution_backward(const Tensor& gradient, const Tensor& input, const Tensor& weight,
                               IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                               bool is_transposed, IntArrayRef output_padding, int64_t groups,
                               std::array<bool, 3> wanted) {
  const Geometry geometry{stride, padding, dilation, is_transposed, output_padding, groups};
  check_operands(input, weight, geometry);
  check_same_type(input, gradient, "grad_output");
  const at::DimVector sizes = output_sizes(input, weight, geometry);
  TORCH_CHECK(gradient.sizes() == IntArrayRef(sizes), "Expected grad_output to have sizes ",
              IntArrayRef(sizes), ", but got ", gradient.sizes());
  try {
    return find_gradients(gradient, input, weight, geometry, wanted);
  } catch (const Unsupported& reason) {
    note_fallback("aten::convolution_backward", reason.what());
  }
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
  add_kernel(library, "convolution_backward_overrideable", aten::convolution_backward);
}

TORCH_LIBRARY_FRAGMENT(pumice, library) {
  library.def(
      "int8_convolution(Tensor input, Tensor weight, int[] stride, int[] padding, int[] dilation, "
      "int groups, int padding_value) -> Tensor",
      torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd, int8_convolution_anywhere));
}

TORCH_LIBRARY_IMPL(pumice, PrivateUse1, library) {
  add_kernel(library, "pumice::int8_convolution", int8_convolution);
}

}  // namespace pumice::aten
