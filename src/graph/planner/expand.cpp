#include "graph/planner/expand.h"

#include "gpu/stream/operator_scope.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

void add_inputs(Planning& planning, std::span<const View> inputs) {
  for (int number = 0; number < std::ssize(inputs); ++number) {
    View view = inputs[number];
    const int id = planning.graph.inputs[number];
    const Value& value = planning.graph.values[id];
    if (const Dims sizes = value.evaluate_sizes(planning.symbols);
        view.dtype != value.dtype || view.sizes != sizes) {
      fail<Unsupported>(value.name, " is ", describe(view.dtype, view.sizes), ", not ",
                        describe(value.dtype, sizes));
    }
    const auto skipped = static_cast<int64_t>(view.data.offset() % kMaxVectorBytes);
    view.data = planning.work.capture.add_slot(skipped + gpu::Array(view).range.bytes) + skipped;
    planning.work.slot(view) = {Slot::Role::kInput, number};
    planning.views[id] = view;
  }
}

void note_uses(Planning& planning) {
  const Graph& graph = planning.graph;
  for (const Output& output : graph.outputs) planning.is_used[output.value] = true;
  for (const Node& node : graph.nodes) {
    for (const int value : node.operands()) planning.is_used[value] = true;
  }
}

// Operators need not know what to do where there is nothing to compute.
bool plan_if_empty(Call& call, const Node& node) {
  bool has_results = false;
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (!call.is_used(i)) continue;
    if (call.sizes(i).product() > 0) return false;
    has_results = true;
  }
  for (size_t i = 0; i < node.results.size(); ++i) {
    if (call.is_used(i)) call.result(i);
  }
  if (has_results && node.op->draws_when_empty) call.next_philox_offset();
  return has_results;
}

bool meets_complex(const Call& call, const Node& node) {
  const auto holds_complex = [&](int value) {
    return value != Node::kNoValue && is_complex(call.dtype_of(value));
  };
  return std::ranges::any_of(node.operands(), holds_complex) ||
         std::ranges::any_of(node.results, holds_complex);
}

void plan_call(Call& call, const Node& node) {
  if (plan_if_empty(call, node)) return;
  if (!node.op->takes_complex && meets_complex(call, node)) {
    fail<Unsupported>("the engine cannot run it with complex numbers");
  }
  if (node.op->find_objection) {
    if (const std::optional<Objection> objection = node.op->find_objection(call)) {
      fail<Unsupported>("the engine cannot run it with ", objection->reason);
    }
  }
  node.op->plan(call);
}

void add_node(Planning& planning, const Node& node) {
  const gpu::OperatorScope scope(node.op->short_name());
  Call call(planning, node);
  naming_errors([&] { return concat(node.op->name, " (", call.name(), ')'); },
                [&] { plan_call(call, node); });
  planning.work.collect_launches(call.name());
}

// A temporary that is already laid out as wanted becomes the output, with no copy.
View add_output(Planning& planning, const Output& output, int number) {
  const std::string& name = planning.graph.values[output.value].name;
  if (!planning.views[output.value]) fail<Unsupported>("the engine does not make ", name);
  const View view = *planning.views[output.value];
  const Dims order = output.order.value_or(ops::order_of(view));
  View out = ops::dense(view.data, view.dtype, view.sizes, order);
  if (!view.is_same_as(out) || !planning.work.fills_slot(view) ||
      planning.work.slot(view).role != Slot::Role::kTemporary) {
    out = planning.allocate(view.dtype, view.sizes, order);
    planning.copy(view, out, name);
  }
  Slot& slot = planning.work.slot(out);
  slot.role = Slot::Role::kOutput;
  slot.number = number;
  return out;
}

}  // namespace

Expansion expand(gpu::Device& device, const Graph& graph, std::span<const View> inputs,
                 std::span<const int64_t> symbols, Work& work) {
  Planning planning{.device = device,
                    .graph = graph,
                    .symbols = symbols,
                    .work = work,
                    .views = std::vector<std::optional<View>>(graph.values.size()),
                    .is_used = std::vector<bool>(graph.values.size()),
                    .is_mutated = graph.find_mutated()};
  add_inputs(planning, inputs);
  note_uses(planning);
  for (const Node& node : graph.nodes) add_node(planning, node);
  for (const auto& [slot, offset] : work.capture.upload_offsets()) {
    work.slot(slot).role = Slot::Role::kUploaded;
  }
  Expansion expansion{.philox_offsets = planning.philox_offsets};
  for (int number = 0; number < std::ssize(graph.outputs); ++number) {
    expansion.outputs.push_back(add_output(planning, graph.outputs[number], number));
  }
  return expansion;
}

}  // namespace pumice::graph
