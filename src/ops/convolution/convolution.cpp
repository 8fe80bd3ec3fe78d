// Sends a convolution to the depthwise, few-channel or Winograd kernels, or else to implicit GEMM,
// with a batch for each group.
#include "ops/convolution/convolution.h"

#include <numeric>

#include "ops/convolution/channels_last.h"
#include "ops/convolution/depthwise/depthwise.h"
#include "ops/convolution/few_channels/few_channels.h"
#include "ops/convolution/implicit_gemm.h"
#include "ops/convolution/winograd/winograd.h"
#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/gemm/operands/operand.h"

namespace pumice::ops {
namespace {

// Sub-pixel decomposition of a transposed convolution, or strided dgrad. Outputs that are a whole
// number of strides apart meet the same taps. Each such phase is an ordinary convolution by those
// taps, mirrored and with stride 1, so no zeros are multiplied.
struct Phase {
  View weight;
  View out;
  WindowGeometry geometry;
};

bool has_unreached_phases(const Convolution& convolution) {
  for (int dim = 0; dim < convolution.stride.size(); ++dim) {
    const int64_t stride = convolution.stride[dim];
    if (convolution.weight.sizes[2 + dim] < stride ||
        std::gcd(stride, convolution.dilation[dim]) > 1) {
      return true;
    }
  }
  return false;
}

// Splits `whole` along the spatial dimensions from `dim` on, and runs a GEMM for each phase.
void convolve_phases(Device& device, const View& images, const std::optional<View>& bias,
                     const Phase& whole, int dim) {
  if (dim == whole.geometry.stride.size()) {
    return implicit_gemm_fprop(device, images, whole.weight, bias, whole.geometry, whole.out);
  }
  const int64_t stride = whole.geometry.stride[dim];
  const int64_t dilation = whole.geometry.dilation[dim];
  const int64_t common = std::gcd(stride, dilation);
  const int64_t tap_step = stride / common;
  for (int64_t tap = 0; tap < std::min(tap_step, whole.weight.sizes[3 + dim]); ++tap) {
    const int64_t reached = tap * dilation - whole.geometry.padding[dim];  // from pixel 0
    const int64_t first_output = (reached % stride + stride) % stride;
    if (first_output >= whole.out.sizes[3 + dim]) continue;
    Phase phase{stepped(whole.weight, 3 + dim, tap, tap_step),
                stepped(whole.out, 3 + dim, first_output, stride), whole.geometry};
    phase.geometry.stride[dim] = 1;
    phase.geometry.padding[dim] = (reached - first_output) / stride;
    phase.geometry.dilation[dim] = phase.weight.sizes[3 + dim] > 1 ? -dilation / common : 1;
    convolve_phases(device, images, bias, phase, dim + 1);
  }
}

WindowGeometry geometry_of(const Convolution& convolution) {
  return {convolution.stride, convolution.padding, convolution.dilation, convolution.padding_value};
}

// `images` is the convolution's input, split into groups and perhaps copied to channels-last.
void convolve_as_gemm(Device& device, const Convolution& convolution, const View& images,
                      const View& out) {
  const View weight = grouped(convolution.weight, 0, convolution.groups);
  const View grouped_out = grouped(out, 1, convolution.groups);
  std::optional<View> bias;
  if (convolution.bias) bias = grouped(*convolution.bias, 0, convolution.groups);
  if (!convolution.is_transposed) {
    return implicit_gemm_fprop(device, images, weight, bias, geometry_of(convolution), grouped_out);
  }
  if (has_unreached_phases(convolution)) {
    if (convolution.bias) {
      copy(device, *convolution.bias, moved(out, 1, out.rank() - 1));
    } else {
      fill(device, out, 0);
    }
  }
  convolve_phases(device, images, bias,
                  {weight.transposed(1, 2), grouped_out, geometry_of(convolution)}, 0);
}

int64_t count_multiply_adds(const Convolution& convolution, const View& out) {
  const View& windows = convolution.is_transposed ? convolution.input : out;
  return windows.count() * convolution.weight.sizes.from(1).product();
}

bool is_pointwise(const Convolution& convolution) {
  return convolution.weight.sizes.from(2).product() == 1 &&
         convolution.padding == Dims::filled(convolution.padding.size(), 0) &&
         (convolution.is_transposed || convolution.stride.product() == 1);
}

// Returns the convolution that computes dgrad from the output's gradient.
Convolution adjoint_of(Convolution convolution, const View& gradient) {
  convolution.input = gradient;
  convolution.bias.reset();
  convolution.is_transposed = !convolution.is_transposed;
  return convolution;
}

}  // namespace

void check_convolution(const Convolution& convolution, const Dims& out) {
  const View& input = convolution.input;
  const Dims& weight = convolution.weight.sizes;
  const int axes = convolution.stride.size();
  expect(axes >= 1 && axes <= 3 && input.rank() == axes + 2 && weight.size() == axes + 2 &&
             out.size() == axes + 2,
         "convolution's tensors have the wrong numbers of dimensions");
  expect(convolution.weight.dtype == input.dtype && input.dtype != DType::kBool,
         "convolution's dtypes do not suit it");
  expect(convolution.padding_value >= INT8_MIN && convolution.padding_value <= INT8_MAX,
         "convolution's padding value is not an int8");
  const Dims& x = convolution.is_transposed ? out : input.sizes;
  const Dims& y = convolution.is_transposed ? input.sizes : out;
  expect(y[0] == x[0] && y[1] == weight[0] && weight[0] % convolution.groups == 0 &&
             x[1] == weight[1] * convolution.groups && weight.product() > 0,
         "convolution's weight does not match its channels");
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t stride = convolution.stride[axis];
    const int64_t dilation = convolution.dilation[axis];
    const int64_t spare = x[2 + axis] + 2 * convolution.padding[axis] - 1 -
                          dilation * (weight[2 + axis] - 1) - stride * (y[2 + axis] - 1);
    const int64_t limit = convolution.is_transposed ? std::max(stride, dilation) : stride;
    expect(spare >= 0 && spare < limit && x[2 + axis] > 0 && y[2 + axis] > 0,
           "convolution's windows do not match its sizes");
  }
}

void convolve(Device& device, const Convolution& convolution, const View& out) {
  if (out.count() == 0) return;
  check_convolution(convolution, out.sizes);
  if (is_depthwise(convolution)) return convolve_depthwise(device, convolution, out);
  if (try_few_channel_convolution(device, convolution, out)) return;
  if (try_winograd(device, convolution, out)) return;
  const View input = grouped(convolution.input, 1, convolution.groups);
  const Im2col im2col{convolution.weight.sizes.from(2), convolution.stride, convolution.padding,
                      convolution.dilation};
  if (!convolution.is_transposed && has_vectorizable_taps(input, im2col)) {
    return convolve_as_gemm(device, convolution, input, out);
  }
  const ChannelsLastImages images(device, input, count_multiply_adds(convolution, out),
                                  is_pointwise(convolution));
  convolve_as_gemm(device, convolution, images.view(), out);
}

void convolve_backward(Device& device, const Convolution& convolution, const View& gradient,
                       const std::optional<View>& input_gradient,
                       const std::optional<View>& weight_gradient) {
  const int64_t multiply_adds = count_multiply_adds(convolution, gradient);
  if (multiply_adds == 0) {
    if (input_gradient) fill(device, *input_gradient, 0);
    if (weight_gradient) fill(device, *weight_gradient, 0);
    return;
  }
  check_convolution(convolution, gradient.sizes);
  const Convolution adjoint = adjoint_of(convolution, gradient);
  const bool is_transposed = convolution.is_transposed;
  const View& images = is_transposed ? gradient : convolution.input;
  const View& windows = is_transposed ? convolution.input : gradient;
  if (is_depthwise(convolution)) {
    if (input_gradient) convolve_depthwise(device, adjoint, *input_gradient);
    if (weight_gradient) depthwise_wgrad(device, convolution, images, windows, *weight_gradient);
    return;
  }
  const bool needs_dgrad = input_gradient &&
                           !try_few_channel_convolution(device, adjoint, *input_gradient) &&
                           !try_winograd(device, adjoint, *input_gradient);
  const bool needs_wgrad = weight_gradient && !try_few_channel_wgrad(device, convolution, images,
                                                                     windows, *weight_gradient);
  if (!needs_dgrad && !needs_wgrad) return;

  // wgrad reads the input through im2col and the output's gradient pointwise, or the reverse if
  // transposed. One channels-last copy of the output's gradient serves both dgrad and wgrad.
  const ChannelsLastImages gradients(device, grouped(gradient, 1, convolution.groups),
                                     multiply_adds,
                                     is_pointwise(adjoint) || (!needs_dgrad && !is_transposed));
  if (needs_dgrad) convolve_as_gemm(device, adjoint, gradients.view(), *input_gradient);
  if (!needs_wgrad) return;
  const ChannelsLastImages inputs(device, grouped(convolution.input, 1, convolution.groups),
                                  multiply_adds, is_transposed || is_pointwise(convolution));
  implicit_gemm_wgrad(device, (is_transposed ? gradients : inputs).view(),
                      (is_transposed ? inputs : gradients).view(), geometry_of(convolution),
                      grouped(*weight_gradient, 0, convolution.groups));
}

}  // namespace pumice::ops
