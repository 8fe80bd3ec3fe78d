// Convolution. Images between layers are channels-last, where a window's loads are whole runs.
#include "graph/operators/convolution.h"

#include "graph/operators/call.h"
#include "graph/operators/table.h"
#include "ops/convolution/convolution.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::graph {
namespace {

Dims image_order(const Dims& sizes, DType dtype) {
  const bool has_runs = sizes[1] % ops::max_vector_width(dtype) == 0;
  return (has_runs ? ops::channels_last : ops::row_major)(sizes.size());
}

void check_geometry(const Call& call, const ops::Convolution& convolution, const Dims& out) {
  const Dims& weight = convolution.weight.sizes;
  const Dims& read = convolution.is_transposed ? out : convolution.input.sizes;
  const Dims& made = convolution.is_transposed ? convolution.input.sizes : out;
  call.expect(made[0] == read[0] && made[1] == weight[0] && weight[0] % convolution.groups == 0 &&
                  read[1] == weight[1] * convolution.groups && weight.product() > 0,
              "its weight does not match its channels");
  for (int axis = 0; axis < convolution.stride.size(); ++axis) {
    const int64_t stride = convolution.stride[axis];
    const int64_t dilation = convolution.dilation[axis];
    const int64_t spare = read[2 + axis] + 2 * convolution.padding[axis] - 1 -
                          dilation * (weight[2 + axis] - 1) - stride * (made[2 + axis] - 1);
    const int64_t most = convolution.is_transposed ? std::max(stride, dilation) : stride;
    call.expect(spare >= 0 && spare < most && read[2 + axis] > 0 && made[2 + axis] > 0,
                "its windows do not match its sizes");
  }
}

// `out` are the sizes of the forward pass's result.
ops::Convolution convolution_of(Call& call, const Dims& out) {
  const View input = call.tensor("input");
  const View weight = call.tensor("weight");
  const int axes = input.rank() - 2;
  call.expect(axes >= 1 && axes <= 3 && weight.rank() == input.rank() && out.size() == input.rank(),
              "its tensors have the wrong numbers of dimensions");
  call.expect(weight.dtype == input.dtype && input.dtype != DType::kBool,
              "its dtypes do not suit it");
  const ops::Convolution convolution{.input = input,
                                     .weight = weight,
                                     .stride = call.per_axis("stride", axes, 1),
                                     .padding = call.per_axis("padding", axes, 0),
                                     .dilation = call.per_axis("dilation", axes, 1),
                                     .groups = call.per_axis("groups", 1, 1)[0],
                                     .is_transposed = call.flag("transposed")};
  check_geometry(call, convolution, out);
  return convolution;
}

// Rearranges the weight and the `images` that it will meet, where that pays.
void pack(Call& call, ops::Convolution& convolution, View& images, bool is_transposed) {
  View& weight = convolution.weight;
  const std::optional<Dims> order =
      packed_order(weight.sizes, weight.dtype, convolution.groups, is_transposed);
  if (!order) return;
  // The matrix engine reads a window of one pixel equally well in either order.
  if (weight.sizes.from(2).product() > 1) weight = call.in_order(weight, *order);
  if (!images.has_aligned_vectors(1, ops::max_vector_width(images.dtype))) {
    images = call.in_order(images, ops::channels_last(images.rank()));
  }
}

void convolve(Call& call) {
  ops::Convolution convolution = convolution_of(call, call.sizes());
  call.expect(call.dtype() == convolution.input.dtype, "it changes the dtype");
  pack(call, convolution, convolution.input, convolution.is_transposed);
  const View out = call.result_in(image_order(call.sizes(), call.dtype()));
  if (call.has("bias")) convolution.bias = call.reshaped(call.tensor("bias"), {out.sizes[1]});
  ops::convolve(call.device(), convolution, out);
}

void convolve_backward(Call& call) {
  View gradient = call.first();
  ops::Convolution convolution = convolution_of(call, gradient.sizes);
  std::optional<View> of_input;
  std::optional<View> of_weight;
  if (call.is_used(0)) {
    pack(call, convolution, gradient, !convolution.is_transposed);
    of_input = call.result_in(image_order(call.sizes(), call.dtype()));
  }
  if (call.is_used(1)) of_weight = call.result(1);
  ops::convolve_backward(call.device(), convolution, gradient, of_input, of_weight);
  if (!call.is_used(2)) return;
  ops::reduce(call.device(), ops::reduction("sum"), gradient.dtype, gradient, ~ops::DimSet().set(1),
              {call.result(2)});
}

}  // namespace

std::optional<Dims> packed_order(const Dims& weight, DType dtype, int64_t groups,
                                 bool is_transposed) {
  const bool is_depthwise = weight[1] == 1 && weight[0] == groups;
  const int64_t channels = is_depthwise ? groups : is_transposed ? weight[0] / groups : weight[1];
  if (channels % ops::max_vector_width(dtype) != 0) return std::nullopt;
  if (!is_depthwise && !is_transposed) return ops::channels_last(weight.size());
  Dims order = ops::row_major(weight.size()).from(1);
  order.push_back(0);
  return order;
}

void add_convolution(Operators& table) {
  table.add("convolution", convolve);
  table.add("convolution_backward", convolve_backward, kNotExported);
}

}  // namespace pumice::graph
