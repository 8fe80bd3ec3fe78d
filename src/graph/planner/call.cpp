#include "graph/planner/call.h"

#include "graph/ir/operator.h"
#include "ops/core/assertion/assertion.h"

namespace pumice::graph {

View Planning::allocate(DType dtype, const Dims& sizes, const Dims& order) {
  check_sizes(sizes);
  return ops::dense(work.capture.add_slot(sizes.product() * bytes_of(dtype)), dtype, sizes, order);
}

void Planning::add(Chain chain, const std::string& results) {
  work.collect_launches(results);
  if (chain.stores()[0].view.count() == 0) return;
  work.tasks.push_back({.chain = std::move(chain), .results = results});
}

void Planning::copy(const View& from, const View& to, const std::string& results) {
  Chain chain;
  chain.store(chain.load(from.broadcast_to(to.sizes)), to);
  add(std::move(chain), results);
}

std::optional<View> Planning::without_copy(const View& view) const {
  const auto found = reshaped_from.find(view.data.slot());
  if (found == reshaped_from.end()) return std::nullopt;
  const View& original = found->second;
  const gpu::Pointer start = gpu::Pointer::to_slot(found->first);
  return ops::reindexed(original, View::contiguous(start, original.dtype, original.sizes), view);
}

Call::Call(Planning& planning, const Node& node)
    : Arguments(planning.graph, node, planning.symbols), planning_(planning) {
  const auto named = std::ranges::find_if(node.results, [](int id) { return id >= 0; });
  if (named != node.results.end()) name_ = planning.graph.values[*named].name;
}

View Call::first() const {
  expect(!node_.arguments.empty(), "it has no arguments");
  return tensor(node_.arguments[0].first);
}

View Call::view_of(int value, Key key) const {
  const std::optional<View>& view = planning_.views[value];
  if (!view) fail("its argument '", key, "' is a result that the engine does not make");
  return *view;
}

std::vector<std::optional<View>> Call::optional_tensors(Key key) const {
  std::vector<std::optional<View>> views;
  for (const std::optional<int> value : values_of(key)) {
    views.push_back(value ? std::optional(view_of(*value, key)) : std::nullopt);
  }
  return views;
}

const Value& Call::value(size_t result) const {
  expect(result < node_.results.size() && node_.results[result] >= 0, "it lacks a result");
  return graph_.values[node_.results[result]];
}

bool Call::is_used(size_t result) const {
  return result < node_.results.size() && node_.results[result] >= 0 &&
         planning_.is_used[node_.results[result]];
}

void Call::set_result(const View& view, size_t result) {
  if (view.dtype != dtype(result) || view.sizes != sizes(result)) {
    fail("it makes ", describe(view.dtype, view.sizes), ", but the graph expects ",
         describe(dtype(result), sizes(result)));
  }
  planning_.views[node_.results[result]] = view;
}

View Call::result_in(const Dims& order, size_t result) {
  expect(order.size() == sizes(result).size(), "its result has the wrong number of dimensions");
  const View view = temporary(dtype(result), sizes(result), order);
  set_result(view, result);
  return view;
}

View Call::result_like(const View& view, size_t result) {
  const View made = temporary(dtype(result), view.sizes, ops::order_of(view));
  set_result(made, result);
  return made;
}

View Call::result_as(const Dims& sizes, size_t result) {
  return reshaped(this->result(result), sizes);
}

std::optional<View> Call::used_result_as(const Dims& sizes, size_t result) {
  return is_used(result) ? std::optional(result_as(sizes, result)) : std::nullopt;
}

View Call::result_to_change() {
  View self = first();
  if (node_.is_in_place && is_mutated(self) && !self.is_expanded()) {
    set_result(self);
    return self;
  }
  View out = result_like(self);
  copy(self, out);
  return out;
}

View Call::temporary(DType dtype, const Dims& sizes, const Dims& order) {
  return planning_.allocate(dtype, sizes, order);
}

void Call::copy(const View& from, const View& to) { planning_.copy(from, to, name_); }

void Call::fill(const View& view, Scalar value, bool varies) {
  Chain chain;
  chain.store(chain.number(value, view.dtype, varies), view);
  add(std::move(chain));
}

View Call::in_order(const View& view, const Dims& order) {
  // Dimensions of size 1 get the strides that kernels expect of this order.
  View wanted = ops::dense(view.data, view.dtype, view.sizes, order);
  if (view.is_same_as(wanted)) return wanted;
  const View copied = temporary(view.dtype, view.sizes, order);
  copy(view, copied);
  return copied;
}

View Call::reshaped(const View& view, const Dims& sizes) {
  if (view.count() != sizes.product()) {
    fail(describe(view.dtype, view.sizes), " cannot be seen as ", describe(view.dtype, sizes));
  }
  if (const std::optional<View> seen = ops::reshaped(view, sizes)) {
    return planning_.without_copy(*seen).value_or(*seen);
  }
  const View copied = in_order(view, ops::row_major(view.rank()));
  if (!is_mutated(view)) planning_.reshaped_from.emplace(copied.data.slot(), view);
  return View::contiguous(copied.data, view.dtype, sizes);
}

View Call::derived(const std::string& recipe, const View& source,
                   const std::function<View()>& make) {
  if (is_mutated(source)) return make();
  for (const Planning::Derived& known : planning_.derived) {
    if (known.source.is_same_as(source) && known.recipe == recipe) return known.result;
  }
  const View result = make();
  planning_.derived.push_back({recipe, source, result});
  return result;
}

Task* Call::last_launch() {
  return work().collect_launches(name_) > 0 ? &work().tasks.back() : nullptr;
}

uint64_t Call::next_philox_offset() {
  expect(node_.op->is_random, "its descriptor does not say that it is random");
  return planning_.philox_offsets++;
}

void Call::note_scatter_into(const View& input) {
  planning_.scattered.push_back(gpu::Array(input).range);
  planning_.is_faultless.reset();
}

void Call::copy_into_input(const View& from, const View& input) {
  if (planning_.scattered.empty()) return copy(from, input);
  if (!planning_.is_faultless) {
    planning_.is_faultless = temporary(DType::kBool, {}, {});
    ops::store_whether_faultless(device(), *planning_.is_faultless);
    last_launch()->awaited = planning_.scattered;
  }
  Chain chain;
  chain.store({.step = chain.load(from.broadcast_to(input.sizes)),
               .view = input,
               .condition = chain.load(planning_.is_faultless->broadcast_to(input.sizes))});
  add(std::move(chain));
}

bool Call::is_mutated(const View& view) const {
  const Slot& slot = work().slot(view);
  return slot.role == Slot::Role::kInput && planning_.is_mutated[slot.number];
}

}  // namespace pumice::graph
