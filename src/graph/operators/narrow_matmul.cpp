// Matmul of 8-bit operands.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/gemm/matmul.h"
#include "ops/quantized/scaled_matmul.h"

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

void scaled_mm(Call& call) {
  const auto optional = [&](Call::Key key) {
    return call.has(key) ? std::optional(call.tensor(key)) : std::nullopt;
  };
  const ops::ScaledMatmul product{call.first(),           call.tensor("mat2"),
                                  call.tensor("scale_a"), call.tensor("scale_b"),
                                  optional("bias"),       optional("scale_result")};
  ops::scaled_matmul(call.device(), product, call.result());
}

void add_operators(Registry& registry) {
  registry.add("_int_mm", {.plan = int_mm, .since = 2});
  registry.add("_scaled_mm", {.plan = scaled_mm, .since = 2});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
