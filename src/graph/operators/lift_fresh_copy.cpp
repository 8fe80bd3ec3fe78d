// lift_fresh_copy, which is how torch.tensor() is traced. Nothing changes its constant, so the
// engine reads that in place.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void lift_fresh_copy(Call& call) { call.set_result(call.first()); }

void add_operators(Registry& registry) {
  registry.add("lift_fresh_copy", {.plan = lift_fresh_copy, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
