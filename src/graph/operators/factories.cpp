// full and arange.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/factories/sequence.h"

namespace pumice::graph {
namespace {

// One element serves for all, and so forces no layout on its users.
void full(Call& call) {
  const View element = call.temporary(call.dtype(), {}, {});
  call.fill(element, call.scalar("fill_value"), call.varies("fill_value"));
  call.set_result(element.broadcast_to(call.sizes()));
}

void arange(Call& call) {
  const View out = call.result_as({call.sizes().product()});
  ops::arange(call.device(), call.scalar("start"), call.scalar("step"), out);
}

void add_operators(Registry& registry) {
  registry.add("full full_like", {.plan = full, .since = 1, .is_broadcast = true});
  registry.add("arange.start_step", {.plan = arange, .since = 1});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
