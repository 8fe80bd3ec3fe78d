// Convolution. Images between layers are channels-last, so that a window loads whole vectors.
#include "ops/convolution/convolution.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/convolution/upsampled/upsampled.h"
#include "ops/core/view_transforms.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::graph {
namespace {

Dims image_order(const Dims& sizes, DType dtype) {
  const bool has_vectors = sizes[1] % ops::max_vector_width(dtype) == 0;
  return (has_vectors ? ops::channels_last : ops::row_major)(sizes.size());
}

// pumice::int8_convolution has no such argument.
bool is_transposed(const Arguments& arguments) {
  return arguments.has("transposed") && arguments.flag("transposed");
}

// `out` are the sizes of the forward pass's result.
ops::Convolution convolution_of(Call& call, const Dims& out) {
  const View input = call.tensor("input");
  const View weight = call.tensor("weight");
  const int axes = std::max(input.rank() - 2, 0);
  const ops::Convolution convolution{.input = input,
                                     .weight = weight,
                                     .stride = call.per_axis("stride", axes, 1),
                                     .padding = call.per_axis("padding", axes, 0),
                                     .dilation = call.per_axis("dilation", axes, 1),
                                     .groups = call.per_axis("groups", 1, 1)[0],
                                     .is_transposed = is_transposed(call)};
  ops::check_convolution(convolution, out);  // before anything is repacked
  return convolution;
}

// The order in which a weight is read fastest from channels-last images. Empty if the images have
// too few channels, or too odd a number, for that layout to pay.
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

std::optional<Dims> weight_order(const Arguments& arguments) {
  if (arguments.varies("groups") ||
      (arguments.has("transposed") && arguments.varies("transposed"))) {
    return std::nullopt;
  }
  const Dims sizes = arguments.sizes_of("weight");
  if (sizes.size() < 3 || sizes.from(2).product() == 1) return std::nullopt;
  return packed_order(sizes, arguments.dtype_of("weight"), arguments.per_axis("groups", 1, 1)[0],
                      is_transposed(arguments));
}

// A pointwise convolution can load vectors along the pixels as well as along the channels.
bool reads_planes_in_place(const ops::Convolution& convolution, const View& images) {
  const View planes = ops::folded(images, 2);
  return is_float(images.dtype) && convolution.groups == 1 &&
         convolution.weight.sizes.from(2).product() == 1 && convolution.stride.product() == 1 &&
         convolution.padding == Dims::filled(convolution.padding.size(), 0) && planes.rank() == 3 &&
         planes.has_whole_vectors(2, ops::max_vector_width(images.dtype));
}

// Rearranges the weight and the `images` that it will meet, where that pays.
void pack(Call& call, ops::Convolution& convolution, View& images, bool is_transposed) {
  View& weight = convolution.weight;
  const std::optional<Dims> order =
      packed_order(weight.sizes, weight.dtype, convolution.groups, is_transposed);
  if (!order || reads_planes_in_place(convolution, images)) return;
  // The GEMM reads a 1x1 window equally well in either order.
  if (weight.sizes.from(2).product() > 1) weight = call.in_order(weight, *order);
  if (!images.has_aligned_vectors(1, ops::max_vector_width(images.dtype))) {
    images = call.in_order(images, ops::channels_last(images.rank()));
  }
}

// The image that the input was upsampled from, if it should be read instead. A rewrite names it.
std::optional<View> find_original(Call& call, const ops::Convolution& convolution) {
  if (!call.has("upsampled_from")) return std::nullopt;
  const View original = call.tensor("upsampled_from");
  if (!ops::can_skip_upsampling(call.device(), convolution, original.sizes)) return std::nullopt;
  const Dims order = ops::channels_last(original.rank());
  if (original.dtype == convolution.input.dtype) return call.in_order(original, order);
  View cast = call.temporary(convolution.input.dtype, original.sizes, order);
  call.copy(original, cast);
  return cast;
}

void convolve(Call& call) {
  ops::Convolution convolution = convolution_of(call, call.sizes());
  expect(call.dtype() == convolution.input.dtype, "it changes the dtype");
  pack(call, convolution, convolution.input, convolution.is_transposed);
  const View out = call.result_in(image_order(call.sizes(), call.dtype()));
  if (call.has("bias")) convolution.bias = call.reshaped(call.tensor("bias"), {out.sizes[1]});
  if (const std::optional<View> original = find_original(call, convolution)) {
    return ops::convolve_upsampled(call.device(), convolution, *original, out);
  }
  ops::convolve(call.device(), convolution, out);
}

void convolve_int8(Call& call) {
  ops::Convolution convolution = convolution_of(call, call.sizes());
  expect(convolution.input.dtype == DType::kInt8 && call.dtype() == DType::kInt32,
         "it takes int8, and gives int32");
  convolution.padding_value = call.integer("padding_value");
  pack(call, convolution, convolution.input, convolution.is_transposed);
  ops::convolve(call.device(), convolution,
                call.result_in(image_order(call.sizes(), call.dtype())));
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

void add_operators(Registry& registry) {
  registry.add(
      "convolution",
      {.plan = convolve, .since = 1, .weight_layout = WeightLayout{"weight", weight_order}});
  registry.add(
      "pumice::int8_convolution",
      {.plan = convolve_int8, .since = 2, .weight_layout = WeightLayout{"weight", weight_order}});
  registry.add("convolution_backward", {.plan = convolve_backward});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
