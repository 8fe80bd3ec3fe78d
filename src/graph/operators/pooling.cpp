// Max and average pooling, sliding and adaptive. Each keeps the layout of its input.
#include "ops/image/pooling/pooling.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

using ops::Windows;
using WindowsOf = Windows (*)(const Call&);

template <int kAxes>
Windows sliding(const Call& call) {
  const Dims sizes = call.per_axis("kernel_size", kAxes, 1);
  return Windows::sliding(
      sizes, call.integers("stride").empty() ? sizes : call.per_axis("stride", kAxes, 1),
      call.per_axis("padding", kAxes, 0),
      call.has("dilation") ? call.per_axis("dilation", kAxes, 1) : Dims::filled(kAxes, 1));
}

template <int kAxes>
Windows adaptive(const Call& /*call*/) {
  return Windows::adaptive(kAxes);
}

ops::Averaging averaging_of(const Call& call) {
  ops::Averaging averaging{call.has("count_include_pad") && call.flag("count_include_pad")};
  if (call.has("divisor_override")) averaging.divisor = call.integer("divisor_override");
  return averaging;
}

View result_of(Call& call, size_t result = 0) {
  return call.result_in(ops::order_of(call.first()), result);
}

template <WindowsOf kWindowsOf>
void max_pool(Call& call) {
  const View out = result_of(call);
  const std::optional<View> indices =
      call.is_used(1) ? std::optional(result_of(call, 1)) : std::nullopt;
  ops::max_pool(call.device(), call.first(), kWindowsOf(call), out, indices);
}

template <WindowsOf kWindowsOf>
void average_pool(Call& call) {
  ops::average_pool(call.device(), call.first(), kWindowsOf(call), averaging_of(call),
                    result_of(call));
}

template <WindowsOf kWindowsOf>
void max_pool_backward(Call& call) {
  ops::max_pool_backward(call.device(), call.first(), call.tensor("indices"), kWindowsOf(call),
                         result_of(call));
}

template <WindowsOf kWindowsOf>
void average_pool_backward(Call& call) {
  ops::average_pool_backward(call.device(), call.first(), kWindowsOf(call), averaging_of(call),
                             result_of(call));
}

void add_operators(Registry& registry) {
  registry.add("max_pool2d_with_indices", {.plan = max_pool<sliding<2>>, .since = 1});
  registry.add("adaptive_max_pool2d", {.plan = max_pool<adaptive<2>>, .since = 1});
  registry.add("avg_pool2d", {.plan = average_pool<sliding<2>>, .since = 1});
  registry.add("_adaptive_avg_pool2d", {.plan = average_pool<adaptive<2>>, .since = 1});
  registry.add("max_pool2d_with_indices_backward", {.plan = max_pool_backward<sliding<2>>});
  registry.add("adaptive_max_pool2d_backward", {.plan = max_pool_backward<adaptive<2>>});
  registry.add("avg_pool2d_backward", {.plan = average_pool_backward<sliding<2>>});
  registry.add("_adaptive_avg_pool2d_backward", {.plan = average_pool_backward<adaptive<2>>});

  registry.add("max_pool3d_with_indices", {.plan = max_pool<sliding<3>>, .since = 1});
  registry.add("adaptive_max_pool3d", {.plan = max_pool<adaptive<3>>, .since = 1});
  registry.add("avg_pool3d", {.plan = average_pool<sliding<3>>, .since = 1});
  registry.add("_adaptive_avg_pool3d", {.plan = average_pool<adaptive<3>>, .since = 1});
  registry.add("max_pool3d_with_indices_backward", {.plan = max_pool_backward<sliding<3>>});
  registry.add("adaptive_max_pool3d_backward", {.plan = max_pool_backward<adaptive<3>>});
  registry.add("avg_pool3d_backward", {.plan = average_pool_backward<sliding<3>>});
  registry.add("_adaptive_avg_pool3d_backward", {.plan = average_pool_backward<adaptive<3>>});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
