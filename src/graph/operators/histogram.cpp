// histc, which counts the tokens of each expert.
#include "ops/reduction/histogram/histogram.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void histc(Call& call) {
  ops::histogram(call.device(), call.first(), call.real("min"), call.real("max"), call.result());
}

std::optional<Objection> refuse_open_range(const Arguments& arguments) {
  if (arguments.real("min") != arguments.real("max")) return std::nullopt;
  return Objection{"a range that depends on its data"};
}

void add_operators(Registry& registry) {
  registry.add("histc", {.plan = histc, .since = 2, .find_objection = refuse_open_range});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
