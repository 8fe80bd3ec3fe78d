// empty and empty_like, which cost no dispatch. Export writes zeros in their place.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void empty(Call& call) { call.result(); }

void empty_like(Call& call) { call.result_like(call.first()); }

void add_operators(Registry& registry) {
  registry.add("empty.memory_format", {.plan = empty, .takes_complex = true});
  registry.add("empty_like", {.plan = empty_like, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
