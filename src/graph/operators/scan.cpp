// cumsum and cumprod.
#include "ops/reduction/scan/scan.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

template <const ops::Scan& kScan>
void scan(Call& call) {
  const View input = at_least_1d(call.first());
  const View out = at_least_1d(call.result_like(call.first()));
  ops::scan(call.device(), kScan, input, call.dim("dim", input.rank()), out);
}

void add_operators(Registry& registry) {
  registry.add("cumsum", {.plan = scan<ops::kCumsum>, .since = 1, .takes_complex = true});
  registry.add("cumprod", {.plan = scan<ops::kCumprod>, .since = 1, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
