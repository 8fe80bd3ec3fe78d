// Matmul.
#include "ops/gemm/matmul.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/gemm/complex_matmul.h"

namespace pumice::graph {
namespace {

void multiply(Call& call, Call::Key left, Call::Key right, const ops::Epilogue& epilogue = {}) {
  const View a = call.tensor(left);
  const View b = call.tensor(right);
  const View out = call.result();
  expect(a.dtype == out.dtype && b.dtype == out.dtype, "its operands' dtypes differ");
  if (is_complex(out.dtype)) {
    return ops::complex_matmul(
        call.device(), a, b, out,
        {.bias = epilogue.addend, .alpha = epilogue.alpha, .beta = epilogue.beta});
  }
  const size_t earlier = call.work().tasks.size();
  ops::matmul(call.device(), a, b, out, epilogue);
  if (Task* task = call.last_launch())
    task->as_siblings = ops::as_siblings(call.device(), a, b, out, epilogue);
  for (Task& task : std::span(call.work().tasks).subspan(earlier)) task.only_widens = true;
}

ops::Epilogue addend_of(const Call& call) {
  return {call.first(), call.scalar("alpha"), call.scalar("beta")};
}

void mm(Call& call) { multiply(call, "self", "mat2"); }
void addmm(Call& call) { multiply(call, "mat1", "mat2", addend_of(call)); }
void baddbmm(Call& call) { multiply(call, "batch1", "batch2", addend_of(call)); }

void add_operators(Registry& registry) {
  registry.add("mm bmm", {.plan = mm, .since = 1, .takes_complex = true});
  registry.add("addmm", {.plan = addmm, .since = 1, .takes_complex = true});
  registry.add("baddbmm", {.plan = baddbmm, .since = 1, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
