// Softmax and log-softmax.
#include "ops/normalization/softmax/softmax.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

using ops::SoftmaxKind;

template <SoftmaxKind kKind>
void softmax(Call& call) {
  const View input = at_least_1d(call.first());
  const View out = at_least_1d(call.result_like(call.first()));
  ops::softmax(call.device(), kKind, input, call.dim("dim", input.rank()), out);
}

template <SoftmaxKind kKind>
void softmax_backward(Call& call) {
  const View result = at_least_1d(call.tensor("output"));
  const View out = at_least_1d(call.result_like(call.tensor("output")));
  ops::softmax_backward(call.device(), kKind, at_least_1d(call.first()), result,
                        call.dim("dim", result.rank()), out);
}

void statistics(Call& call) {
  const View input = call.first();
  ops::softmax_statistics(call.device(), input, call.dim("dim", input.rank()), call.result(0),
                          call.result(1));
}

void add_operators(Registry& registry) {
  registry.add("_softmax", {.plan = softmax<SoftmaxKind::kPlain>, .since = 1});
  registry.add("_safe_softmax", {.plan = softmax<SoftmaxKind::kSafe>, .since = 1});
  registry.add("_log_softmax", {.plan = softmax<SoftmaxKind::kLog>, .since = 1});
  registry.add("pumice::softmax_statistics", {.plan = statistics});
  registry.add("_softmax_backward_data", {.plan = softmax_backward<SoftmaxKind::kPlain>});
  registry.add("_log_softmax_backward_data", {.plan = softmax_backward<SoftmaxKind::kLog>});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
