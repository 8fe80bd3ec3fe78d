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
  if (is_float(out.dtype))
    return ops::arange(call.device(), call.scalar("start"), call.scalar("step"), out);
  Chain chain;
  int term = chain.position(out.sizes);
  if (call.varies("start") || call.varies("step") || call.scalar("start").whole() != 0 ||
      call.scalar("step").whole() != 1) {
    const auto number = [&](Call::Key key) {
      return chain.number(call.scalar(key), DType::kInt64, true);
    };
    term = chain.apply(ops::elementwise_op("add"), DType::kInt64, DType::kInt64,
                       {number("start"), term, number("step")});
  }
  chain.store(term, out);
  call.add(std::move(chain));
}

void add_operators(Registry& registry) {
  registry.add("full full_like",
               {.plan = full, .since = 1, .takes_complex = true, .is_broadcast = true});
  registry.add("arange.start_step", {.plan = arange, .since = 1});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
