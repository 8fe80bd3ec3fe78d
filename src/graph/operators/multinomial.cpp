// multinomial, which draws from the plan's Philox state.
#include "ops/random/multinomial.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

View as_rows(const View& view) { return view.rank() == 1 ? view.unsqueezed(0) : view; }

void multinomial(Call& call) {
  ops::multinomial(call.device(), {0, call.next_philox_offset()}, as_rows(call.first()),
                   call.flag("replacement"), as_rows(call.result()));
}

void add_operators(Registry& registry) {
  registry.add("multinomial", {.plan = multinomial, .is_random = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
