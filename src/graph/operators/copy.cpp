// copy and copy_, and the scatters that copy a tensor with one slice replaced.
#include <utility>

#include "graph/ir/operator.h"
#include "graph/operators/views.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void copy(Call& call) { call.copy(call.tensor("src"), call.result_like(call.first())); }

void copy_into_input(Call& call) {
  const View self = call.first();
  View source = call.tensor("src");
  expect(call.is_mutated(self), "it changes a tensor that is not an input");
  if (source.data.slot() == self.data.slot()) {
    const View saved = call.temporary(source.dtype, source.sizes, ops::order_of(source));
    call.copy(std::exchange(source, saved), saved);
  }
  call.copy(source, self);
  call.set_result(self);
}

template <View (*kPartOf)(const Call&, const View&)>
void replace_part(Call& call) {
  const View out = call.result_like(call.first());
  call.copy(call.first(), out);
  call.copy(call.tensor("src"), kPartOf(call, out));
}

void add_operators(Registry& registry) {
  registry.add("copy", {.plan = copy, .since = 1});
  registry.add("copy_", {.plan = copy_into_input, .mutates = "self"});
  registry.add("slice_scatter", {.plan = replace_part<slice_of>, .since = 1});
  registry.add("select_scatter", {.plan = replace_part<selection_of>, .since = 1});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
