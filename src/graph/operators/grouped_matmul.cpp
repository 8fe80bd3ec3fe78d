// The grouped matmul of a mixture of experts.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/gemm/grouped/grouped.h"

namespace pumice::graph {
namespace {

void grouped_mm(Call& call) {
  expect(!call.has("bias"), "it has a bias");
  const std::optional<View> offsets =
      call.has("offs") ? std::optional(call.tensor("offs")) : std::nullopt;
  ops::grouped_matmul(call.device(), call.first(), call.tensor("mat2"), offsets, call.result());
}

void add_operators(Registry& registry) {
  registry.add("_grouped_mm pumice::grouped_mm", {.plan = grouped_mm, .since = 2});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
