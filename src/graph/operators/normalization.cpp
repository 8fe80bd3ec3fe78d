// Layer, group and batch normalisation. In inference the last is only an affine map, which the
// lowering spells out so that it fuses.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/normalization/batch_norm/batch_norm.h"
#include "ops/normalization/group_norm/group_norm.h"
#include "ops/normalization/layer_norm/layer_norm.h"

namespace pumice::graph {
namespace {

View checked_float(const Call& call, const View& view) {
  expect(is_float(view.dtype) && computed_as(view.dtype) == computed_as(call.first().dtype),
         "its tensors are not floats of one precision");
  return view;
}

std::optional<View> vector_of(Call& call, Call::Key key, int64_t length) {
  if (!call.has(key)) return std::nullopt;
  return call.reshaped(checked_float(call, call.tensor(key)), {length});
}

ops::Norm norm_of(Call& call, int64_t length) {
  checked_float(call, call.first());
  return {vector_of(call, "weight", length), vector_of(call, "bias", length), call.real("eps")};
}

// As a matrix, with one row for each group of elements that is normalised together.
Dims matrix_sizes(const Call& call, const View& input) {
  const int first = input.rank() - call.integers("normalized_shape").size();
  expect(first >= 0, "it normalises more dimensions than there are");
  return {Dims(std::span(input.sizes).first(first)).product(), input.sizes.from(first).product()};
}

View dense_matrix(Call& call, const View& view, const Dims& sizes) {
  const View matrix = call.reshaped(view, sizes);
  return matrix.strides[1] == 1 ? matrix : call.in_order(matrix, ops::row_major(2));
}

void layer_norm(Call& call) {
  const Dims sizes = matrix_sizes(call, call.first());
  const Dims rows{sizes[0]};
  ops::layer_norm(call.device(), norm_of(call, sizes[1]), dense_matrix(call, call.first(), sizes),
                  {call.result_as(rows, 1), call.result_as(rows, 2)},
                  checked_float(call, call.result_as(sizes)));
}

void layer_norm_backward(Call& call) {
  const Dims sizes = matrix_sizes(call, call.tensor("input"));
  const Dims columns{sizes[1]};
  ops::layer_norm_backward(
      call.device(), vector_of(call, "weight", sizes[1]),
      dense_matrix(call, call.tensor("input"), sizes), dense_matrix(call, call.first(), sizes),
      {vector_of(call, "mean", sizes[0]), vector_of(call, "rstd", sizes[0]).value()},
      {call.used_result_as(sizes, 0), call.used_result_as(columns, 1),
       call.used_result_as(columns, 2)});
}

// Samples, channels and any others, laid out in one of the two ways that the kernels are tuned for.
View images_of(Call& call) {
  const View input = call.tensor("input");
  expect(input.rank() >= 2, "its input has no channels");
  const bool is_channels_last = input.rank() > 2 && input.strides[1] == 1 && input.sizes[1] > 1;
  return call.in_order(input,
                       (is_channels_last ? ops::channels_last : ops::row_major)(input.rank()));
}

View gradient_like(Call& call, const View& input) {
  return call.in_order(call.first(), ops::order_of(input));
}

ops::NormGradients gradients_of(Call& call, const View& input) {
  const Dims channels{input.sizes[1]};
  return {call.is_used(0) ? std::optional(call.result_like(input)) : std::nullopt,
          call.used_result_as(channels, 1), call.used_result_as(channels, 2)};
}

void group_norm(Call& call) {
  const View input = images_of(call);
  const int64_t groups = call.per_axis("group", 1, 1)[0];
  expect(input.sizes[1] % groups == 0, "its groups do not divide its channels");
  const Dims count{input.sizes[0] * groups};
  ops::group_norm(call.device(), norm_of(call, input.sizes[1]), groups, input,
                  {call.result_as(count, 1), call.result_as(count, 2)},
                  checked_float(call, call.result_like(input)));
}

void group_norm_backward(Call& call) {
  const View input = images_of(call);
  const int64_t groups = call.integer("group");
  const int64_t count = input.sizes[0] * groups;
  ops::group_norm_backward(
      call.device(), vector_of(call, "weight", input.sizes[1]), groups, input,
      gradient_like(call, input),
      {vector_of(call, "mean", count).value(), vector_of(call, "rstd", count).value()},
      gradients_of(call, input));
}

std::optional<Objection> refuse_inference(const Arguments& arguments) {
  if (arguments.flag("training")) return std::nullopt;
  return Objection{"training=False"};
}

void batch_norm_training(Call& call) {
  const View input = images_of(call);
  const Dims channels{input.sizes[1]};
  ops::BatchNormTrainingStats records{call.result_as(channels, 1), call.result_as(channels, 2)};
  if (call.has("running_mean")) {
    records.running = {call.result_as(channels, 3), call.result_as(channels, 4)};
    records.momentum = call.real("momentum");
    records.previous = {call.reshaped(call.tensor("running_mean"), channels),
                        call.reshaped(call.tensor("running_var"), channels)};
  }
  ops::batch_norm_training(call.device(), norm_of(call, channels[0]), input, records,
                           checked_float(call, call.result_like(input)));
}

void batch_norm_backward(Call& call) {
  const View input = images_of(call);
  const View gradient = gradient_like(call, input);
  const ops::Norm norm = norm_of(call, input.sizes[1]);
  const auto vector = [&](Call::Key key) { return vector_of(call, key, input.sizes[1]).value(); };
  if (call.flag("train")) {
    ops::batch_norm_training_backward(call.device(), norm, input, gradient, vector("save_mean"),
                                      vector("save_invstd"), gradients_of(call, input));
  } else {
    ops::batch_norm_backward(call.device(), norm, input, gradient,
                             {vector("running_mean"), vector("running_var")},
                             gradients_of(call, input));
  }
}

void add_operators(Registry& registry) {
  registry.add("native_layer_norm", {.plan = layer_norm, .since = 1});
  registry.add("native_group_norm", {.plan = group_norm, .since = 1});
  registry.add("_native_batch_norm_legit.no_stats",
               {.plan = batch_norm_training, .since = 1, .find_objection = refuse_inference});
  registry.add("_native_batch_norm_legit_functional",
               {.plan = batch_norm_training, .find_objection = refuse_inference});
  registry.add("native_layer_norm_backward", {.plan = layer_norm_backward});
  registry.add("native_group_norm_backward", {.plan = group_norm_backward});
  registry.add("native_batch_norm_backward", {.plan = batch_norm_backward});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
