// grid_sample, which keeps the layout of its input, and its gradients.
#include "ops/image/grid_sample/grid_sample.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

ops::GridSampling sampling_of(const Call& call) {
  return ops::GridSampling::from_modes(call.integer("interpolation_mode"),
                                       call.integer("padding_mode"), call.flag("align_corners"));
}

template <int kAxes>
void grid_sample(Call& call) {
  const View input = call.first();
  expect(input.rank() == kAxes + 2, "its input has the wrong number of dimensions");
  ops::grid_sample(call.device(), input, call.tensor("grid"), sampling_of(call),
                   call.result_in(ops::order_of(input)));
}

void grid_sample_backward(Call& call) {
  const View input = call.tensor("input");
  const View grid = call.tensor("grid");
  const ops::GridSampling sampling = sampling_of(call);
  if (call.is_used(0)) {
    ops::grid_sample_backward_input(call.device(), call.first(), grid, sampling,
                                    call.result_like(input));
  }
  if (call.is_used(1)) {
    ops::grid_sample_backward_grid(call.device(), call.first(), input, grid, sampling,
                                   call.result_like(grid, 1));
  }
}

void add_operators(Registry& registry) {
  registry.add("grid_sampler_2d", {.plan = grid_sample<2>, .since = 1});
  registry.add("grid_sampler_3d", {.plan = grid_sample<3>, .since = 1});
  registry.add("grid_sampler_2d_backward", {.plan = grid_sample_backward});
  registry.add("grid_sampler_3d_backward", {.plan = grid_sample_backward});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
