// grid_sample, which keeps the layout of its input.
#include "ops/image/grid_sample/grid_sample.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

template <int kAxes>
void grid_sample(Call& call) {
  const View input = call.first();
  expect(input.rank() == kAxes + 2, "its input has the wrong number of dimensions");
  const auto sampling =
      ops::GridSampling::from_modes(kAxes, call.integer("interpolation_mode"),
                                    call.integer("padding_mode"), call.flag("align_corners"));
  ops::grid_sample(call.device(), input, call.tensor("grid"), sampling,
                   call.result_in(ops::order_of(input)));
}

void add_operators(Registry& registry) {
  registry.add("grid_sampler_2d", {.plan = grid_sample<2>, .since = 1});
  registry.add("grid_sampler_3d", {.plan = grid_sample<3>, .since = 1});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
