// sort and topk.
#include "ops/sorting/sort/sort.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void sort_rows(Call& call, bool descends) {
  const View input = at_least_1d(call.first());
  const View values = at_least_1d(call.result(0));
  const View positions = at_least_1d(call.result(1));
  ops::sort(call.device(), input, call.dim("dim", input.rank()),
            descends ? ops::Direction::kDescending : ops::Direction::kAscending, values, positions);
}

void sort(Call& call) { sort_rows(call, call.flag("descending")); }
void topk(Call& call) { sort_rows(call, call.flag("largest")); }

void add_operators(Registry& registry) {
  registry.add("sort sort.stable", {.plan = sort, .since = 1});
  registry.add("topk", {.plan = topk, .since = 1});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
