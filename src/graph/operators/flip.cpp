// flip, which is also the shortest example of a descriptor.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/data_movement/rearrange/rearrange.h"

namespace pumice::graph {
namespace {

void flip(Call& call) {
  const View self = call.first();
  expect(self.dtype == call.dtype(), "it changes the dtype");
  ops::DimSet dims;
  for (const int64_t dim : call.integers("dims"))
    dims.set(Call::wrapped(dim, std::max(self.rank(), 1)));
  if (self.rank() == 0) return call.copy(self, call.result());
  ops::flip(call.device(), self, dims, call.result_like(self));
}

void add_operators(Registry& registry) {
  registry.add("flip", {.plan = flip, .since = 1, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
