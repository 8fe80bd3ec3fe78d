// Matmul, and linear layers with int8 or int4 weights.
#include "ops/gemm/matmul.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/gemm/quantized.h"

namespace pumice::graph {
namespace {

void multiply(Call& call, Call::Key left, Call::Key right, const ops::Epilogue& epilogue = {}) {
  const View a = call.tensor(left);
  const View b = call.tensor(right);
  const View out = call.result();
  expect(a.dtype == out.dtype && b.dtype == out.dtype, "its operands' dtypes differ");
  ops::matmul(call.device(), a, b, out, epilogue);
  if (Task* task = call.last_launch())
    task->as_siblings = ops::as_siblings(call.device(), a, b, out, epilogue);
}

ops::Epilogue addend_of(const Call& call) {
  return {call.first(), call.scalar("alpha"), call.scalar("beta")};
}

void mm(Call& call) { multiply(call, "self", "mat2"); }
void addmm(Call& call) { multiply(call, "mat1", "mat2", addend_of(call)); }
void baddbmm(Call& call) { multiply(call, "batch1", "batch2", addend_of(call)); }

void linear_int8(Call& call) {
  ops::linear_int8(call.device(), call.first(), call.tensor("mat2"), call.tensor("scales"),
                   call.result());
}

void pack_int4(Call& call) {
  const View packed = call.result();
  expect(packed.dtype == DType::kInt32 &&
             packed.sizes == ops::int4_packed_sizes(call.first(), call.integer("innerKTiles")),
         "its result does not fit");
  ops::pack_int4(call.device(), call.first(), packed);
}

void linear_int4(Call& call) {
  ops::linear_int4(call.device(), call.first(), call.tensor("mat2"), call.integer("qGroupSize"),
                   call.tensor("qScaleAndZeros"), call.result());
}

void add_operators(Registry& registry) {
  registry.add("mm bmm", {.plan = mm, .since = 1});
  registry.add("addmm", {.plan = addmm, .since = 1});
  registry.add("baddbmm", {.plan = baddbmm, .since = 1});
  registry.add("_weight_int8pack_mm", {.plan = linear_int8, .since = 1});
  registry.add("_convert_weight_to_int4pack", {.plan = pack_int4, .since = 1});
  registry.add("_weight_int4pack_mm", {.plan = linear_int4, .since = 1});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
