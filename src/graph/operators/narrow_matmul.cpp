// Matmul of 8-bit operands.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/gemm/matmul.h"

namespace pumice::graph {
namespace {

void int_mm(Call& call) {
  const View a = call.first();
  const View b = call.tensor("mat2");
  expect((a.dtype == DType::kInt8 || a.dtype == DType::kUInt8) && b.dtype == DType::kInt8 &&
             call.dtype() == DType::kInt32,
         "it takes int8, and gives int32");
  ops::matmul(call.device(), a, b, call.result());
}

void add_operators(Registry& registry) { registry.add("_int_mm", {.plan = int_mm, .since = 2}); }

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
