// cat. Each part is a copy into its place, which may then fuse with the kernel that made it.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void concatenate(Call& call) {
  std::vector<View> parts;
  for (const std::optional<View>& part : call.optional_tensors("tensors")) {
    expect(part.has_value(), "a part is None");
    if (part->count() > 0) parts.push_back(*part);
  }
  expect(!parts.empty(), "it has no parts");
  const View out = call.result_in(ops::order_of(std::ranges::max(parts, {}, &View::count)));
  call.work().slot(out).is_written_in_parts = true;
  const int dim = call.dim("dim", out.rank());
  int64_t start = 0;
  for (const View& part : parts) {
    expect(part.rank() == out.rank() && part.sizes[dim] <= out.sizes[dim] - start,
           "its parts do not fit");
    call.copy(part, out.narrowed(dim, start, part.sizes[dim]));
    start += part.sizes[dim];
  }
  expect(start == out.sizes[dim], "its parts leave a gap");
}

void add_operators(Registry& registry) {
  registry.add("cat", {.plan = concatenate, .since = 1, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
