// copy and copy_, and the scatters that copy a tensor with one slice replaced.
#include "graph/ir/operator.h"
#include "graph/operators/views.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void copy(Call& call) { call.copy(call.tensor("src"), call.result_like(call.first())); }

// A source in the same memory as its destination goes by way of a temporary.
View apart_from(Call& call, const View& destination, const View& source) {
  if (source.data.slot() != destination.data.slot()) return source;
  const View saved = call.temporary(source.dtype, source.sizes, ops::order_of(source));
  call.copy(source, saved);
  return saved;
}

void copy_into_input(Call& call) {
  const View self = call.first();
  const View source = call.tensor("src");
  expect(call.is_mutated(self), "it changes a tensor that is not an input");
  if (!source.is_same_as(self)) call.copy_into_input(apart_from(call, self, source), self);
  call.set_result(self);
}

template <auto kPartOf>
void replace_part(Call& call) {
  const View part = kPartOf(call, call.result_to_change());
  const View source = call.tensor("src");
  if (source.is_same_as(part)) return;
  if (!call.is_mutated(part)) return call.copy(source, part);
  call.copy_into_input(apart_from(call, part, source), part);
}

void add_operators(Registry& registry) {
  registry.add("copy", {.plan = copy, .since = 1, .takes_complex = true});
  registry.add("copy_", {.plan = copy_into_input, .takes_complex = true, .mutates = "self"});
  registry.add("slice_scatter", {.plan = replace_part<slice_of>,
                                 .since = 1,
                                 .takes_complex = true,
                                 .changes_part = true,
                                 .changed_part = "aten.slice.Tensor"});
  registry.add("select_scatter", {.plan = replace_part<selection_of>,
                                  .since = 1,
                                  .takes_complex = true,
                                  .changes_part = true,
                                  .changed_part = "aten.select.int"});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
