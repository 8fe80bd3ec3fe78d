// Gathers and scatters: embedding, index_select, gather, index, index_put, index_copy, index_add
// and scatter.
#include "graph/ir/operator.h"
#include "graph/operators/scatter_in_place.h"
#include "graph/planner/call.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"

namespace pumice::graph {
namespace {

using ops::Selection;

View checked_index(const View& index) {
  expect(index.dtype == DType::kInt64 || index.dtype == DType::kInt32,
         "an index is not int64 or int32");
  return index;
}

void gather(Call& call, const View& table, const Selection& selection) {
  expect(table.dtype == call.dtype(), "it changes the dtype");
  ops::gather(call.device(), table, selection, call.result_as(selection.sizes));
}

void look_up(Call& call, const View& table, int dim, const View& index) {
  gather(call, table, Selection::of_slices(table.sizes, {{checked_index(index), dim}}));
}

Selection elements_of(const Call& call, const View& table) {
  const View index = at_least_1d(checked_index(call.tensor("index")));
  const int dim = call.dim("dim", table.rank());
  bool fits = index.rank() == table.rank();
  for (int other = 0; fits && other < table.rank(); ++other) {
    fits = other == dim || index.sizes[other] <= table.sizes[other];
  }
  expect(fits, "its index is larger than its input");
  return Selection::of_elements({index, dim});
}

Selection slices_of(const Call& call, const View& table) {
  const std::vector<std::optional<View>> given = call.optional_tensors("indices");
  expect(std::ssize(given) <= table.rank(), "it has too many indices");
  std::vector<ops::Index> indices;
  Dims reversed;
  for (int dim = 0; dim < std::ssize(given); ++dim) {
    if (!given[dim]) continue;
    indices.push_back({checked_index(*given[dim]), dim});
    const Dims sizes = given[dim]->sizes.reversed();
    for (int i = 0; i < sizes.size(); ++i) {
      if (i == reversed.size()) reversed.push_back(1);
      if (sizes[i] != 1) reversed[i] = sizes[i];
    }
  }
  for (ops::Index& index : indices) index.values = index.values.broadcast_to(reversed.reversed());
  Selection selection = Selection::of_slices(table.sizes, std::move(indices));
  check_sizes(selection.sizes);
  selection.wraps = true;
  return selection;
}

// A plan does not know whether its caller wants determinism, so its sums always have it.
void put(Call& call, const View& table, const Selection& selection, const View& source, bool sums) {
  const ops::ScatterOptions options{.combine = sums ? ops::Combine::kSum : ops::Combine::kReplace,
                                    .is_ordered = sums && is_float(table.dtype)};
  if (call.is_mutated(table)) return scatter_in_place(call, table, selection, source, options);
  ops::scatter(call.device(), table, selection, source, options);
}

void index_put(Call& call) {
  const View out = call.result_to_change();
  const Selection selection = slices_of(call, out);
  View values = call.tensor("values");
  expect(values.dtype == out.dtype, "its values are of another dtype");
  while (values.rank() > selection.sizes.size() && values.sizes[0] == 1)
    values = values.selected(0, 0);
  put(call, out, selection, values, call.flag("accumulate"));
}

void index_copy(Call& call) {
  const View out = at_least_1d(call.result_to_change());
  const View index = at_least_1d(checked_index(call.tensor("index")));
  const View source = at_least_1d(call.tensor("source"));
  const Selection selection =
      Selection::of_slices(out.sizes, {{index, call.dim("dim", out.rank())}});
  expect(
      index.dtype == DType::kInt64 && source.dtype == out.dtype && source.sizes == selection.sizes,
      "its source does not fit its index");
  put(call, out, selection, source, false);
}

template <bool kSums>
void scatter(Call& call) {
  const View out = at_least_1d(call.result_to_change());
  if (call.tensor("index").count() == 0) return;
  const Selection selection = elements_of(call, out);
  if (call.has("value")) {
    const View value = call.temporary(out.dtype, {}, {});
    call.fill(value, call.scalar("value"), true);
    return put(call, out, selection, value, false);
  }
  View source = at_least_1d(call.tensor("src"));
  expect(source.dtype == out.dtype && source.rank() == out.rank() &&
             std::ranges::equal(selection.sizes, source.sizes, std::less_equal()),
         "its source does not cover its index");
  source.sizes = selection.sizes;
  put(call, out, selection, source, kSums);
}

void embedding(Call& call) { look_up(call, at_least_1d(call.first()), 0, call.tensor("indices")); }

// This and index_add use atomics, so in deterministic mode torch.compile leaves them to eager mode.
// The sums are at least float32, and are rounded once.
void embedding_backward(Call& call) {
  const View out = call.result();
  const View sums = call.temporary(computed_as(out.dtype), out.sizes, ops::row_major(2));
  call.fill(sums, 0);
  Selection rows = Selection::of_slices(out.sizes, {{checked_index(call.tensor("indices")), 0}});
  if (call.integer("padding_idx") >= 0) rows.skipped = call.integer("padding_idx");
  const bool averages = call.flag("scale_grad_by_freq");
  ops::scatter(call.device(), sums, rows, call.reshaped(call.first(), rows.sizes),
               {.combine = averages ? ops::Combine::kMean : ops::Combine::kSum,
                .includes_table = !averages});
  if (sums.dtype == out.dtype) return call.set_result(sums);
  call.copy(sums, out);
}

void index_add(Call& call) {
  const View out = at_least_1d(call.result_to_change());
  const View index = at_least_1d(checked_index(call.tensor("index")));
  const View source = at_least_1d(call.tensor("source"));
  const Selection selection =
      Selection::of_slices(out.sizes, {{index, call.dim("dim", out.rank())}});
  expect(source.dtype == out.dtype && source.sizes == selection.sizes,
         "its source does not fit its index");
  const Scalar alpha = call.scalar("alpha");
  ops::scatter(call.device(), out, selection, source,
               {.combine = ops::Combine::kSum,
                .alpha = out.dtype == DType::kBool ? Scalar(alpha.real() != 0) : alpha});
}

void index_select(Call& call) {
  const View self = at_least_1d(call.first());
  look_up(call, self, call.dim("dim", self.rank()), call.tensor("index"));
}

void gather_elements(Call& call) {
  const View self = at_least_1d(call.first());
  gather(call, self, elements_of(call, self));
}

void gather_slices(Call& call) { gather(call, call.first(), slices_of(call, call.first())); }

// What a mask selects has a size that depends on data.
std::optional<Objection> refuse_masks(const Arguments& arguments) {
  for (const std::optional<int> index : arguments.values_of("indices")) {
    if (!index) continue;
    const DType dtype = arguments.dtype_of(*index);
    if (dtype == DType::kBool || dtype == DType::kUInt8) return Objection{"a mask for an index"};
  }
  return std::nullopt;
}

void add_operators(Registry& registry) {
  registry.add("embedding", {.plan = embedding, .since = 1});
  registry.add("index_select", {.plan = index_select, .since = 1, .takes_complex = true});
  registry.add("gather", {.plan = gather_elements, .since = 1, .takes_complex = true});
  registry.add(
      "index.Tensor",
      {.plan = gather_slices, .since = 1, .takes_complex = true, .find_objection = refuse_masks});
  registry.add(
      "index_put",
      {.plan = index_put, .since = 1, .find_objection = refuse_masks, .changes_part = true});
  registry.add("index_copy", {.plan = index_copy, .since = 2, .changes_part = true});
  registry.add("scatter.src scatter.value",
               {.plan = scatter<false>, .since = 1, .changes_part = true});
  registry.add("index_add", {.plan = index_add});
  registry.add("embedding_dense_backward", {.plan = embedding_backward});
  registry.add("scatter_add", {.plan = scatter<true>, .since = 1, .changes_part = true});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
