// The gradients of diagonal and unfold. Those of the other views are views or scatters themselves.
#include "graph/ir/operator.h"
#include "graph/operators/views.h"
#include "ops/data_movement/rearrange/rearrange.h"

namespace pumice::graph {
namespace {

void diagonal_backward(Call& call) {
  const View out = call.result();
  call.fill(out, 0);
  call.copy(call.first(), diagonal_of(call, out));
}

void unfold_backward(Call& call) {
  const View out = call.result();
  const View windows = out.rank() == 0 ? call.first().unsqueezed(0) : call.first();
  ops::unfold_backward(call.device(), windows, call.dim("dim", at_least_1d(out).rank()),
                       call.per_axis("step", 1, 1)[0], at_least_1d(out));
}

void add_operators(Registry& registry) {
  registry.add("diagonal_backward", {.plan = diagonal_backward});
  registry.add("unfold_backward", {.plan = unfold_backward, .since = 2});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
