// The operators whose results have sizes that depend on data: nonzero and torchvision's nms; and
// item(), whose number may become a size. rewrites/stages.h says how they run.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/image/nms/nms.h"
#include "ops/indexing/compaction/compact.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::graph {
namespace {

// A call of `op` with the arguments of `node`, which finds the first size of that one's result.
Node measuring(Graph& graph, const Node& node, const Operator& op) {
  expect(node.results.size() == 1 && node.results[0] != Node::kNoValue &&
             !graph.values[node.results[0]].sizes.empty(),
         "its result is not a list");
  const Value list = graph.values[node.results[0]];
  return {.op = &op,
          .arguments = node.arguments,
          .results = {graph.add_value({concat("len(", list.name, ')'), DType::kInt64, {}})},
          .read_back = list.sizes[0]};
}

// The kernels test bits, by which not every float8 type shows its zeros.
View mask_of(Call& call) {
  View self = call.first();
  if (!is_float(self.dtype) || bytes_of(self.dtype) > 1) return self;
  const View mask = call.temporary(DType::kBool, self.sizes, ops::order_of(self));
  call.copy(self, mask);
  return mask;
}

View count_in_chunks(Call& call, const View& mask) {
  const View counts =
      call.temporary(DType::kInt64, {ops::mask_chunks(call.device(), mask)}, ops::row_major(1));
  ops::count_mask(call.device(), mask, counts);
  return counts;
}

void count_nonzero(Call& call) {
  const View counts = count_in_chunks(call, mask_of(call));
  if (counts.count() == 1) return call.set_result(counts.selected(0, 0));
  ops::reduce(call.device(), ops::reduction("sum"), DType::kInt64, counts, ops::DimSet().set(0),
              {call.result()});
}

// Counting again takes one dispatch, and spares a graph the chunks, which differ between devices.
void nonzero(Call& call) {
  const View mask = mask_of(call);
  const View out = call.result();
  expect(out.dtype == DType::kInt64 && out.rank() == 2 && out.sizes[1] == mask.rank(),
         "its result does not fit its input");
  if (call.has("fill_value")) call.fill(out, call.integer("fill_value"), true);
  ops::nonzero(call.device(), mask, count_in_chunks(call, mask), out);
}

void split_nonzero(Graph& graph, const Node& node) {
  static const Operator& counting = *new Operator{.plan = count_nonzero, .name = node.op->name};
  graph.nodes.push_back(measuring(graph, node, counting));
  graph.nodes.push_back(node);
}

// Its results are how many boxes are kept, and a list with room for all of them.
void suppress(Call& call) {
  const View boxes = call.tensor("dets");
  const View scores = call.tensor("scores");
  expect(boxes.sizes == Dims{scores.count(), 4} && is_float(boxes.dtype),
         "it needs four floating-point coordinates for each score");
  const View count = call.result(0);
  const View kept = call.result(1);
  if (kept.count() == 0) return call.fill(count, 0);
  ops::nms(call.device(), boxes, scores, call.real("iou_threshold"), kept, count);
}

void split_nms(Graph& graph, const Node& node) {
  static const Operator& suppressing = *new Operator{.plan = suppress, .name = node.op->name};
  const std::vector<Expression> room =
      graph.values[Arguments(graph, node, {}).value_of("scores")].sizes;
  expect(room.size() == 1, "its scores are not a list");
  Node all = measuring(graph, node, suppressing);
  all.results.push_back(graph.add_value({graph.values[node.results[0]].name, DType::kInt64, room}));
  Node slice{.op = operators().find("aten.slice.Tensor"), .results = node.results};
  slice.set("self", {Argument::Tensor{all.results[1]}});
  slice.set("dim", {Expression(0)});
  slice.set("end", {graph.values[node.results[0]].sizes[0]});
  slice.set("step", {Expression(1)});
  graph.nodes.push_back(std::move(all));
  graph.nodes.push_back(std::move(slice));
}

void item(Call& call) { call.copy(call.reshaped(call.first(), {}), call.result()); }

// Symbols are integers.
std::optional<Objection> refuse_floats(const Arguments& arguments) {
  if (!is_float(arguments.dtype_of("self"))) return std::nullopt;
  return Objection{"a floating-point number for item(); keep it in its tensor"};
}

void add_operators(Registry& registry) {
  registry.add("nonzero",
               {.plan = nonzero, .since = 2, .is_only_exported = true, .split = split_nonzero});
  registry.add("nonzero_static", {.plan = nonzero, .since = 2, .is_only_exported = true});
  registry.add("torchvision::nms", {.since = 2, .is_only_exported = true, .split = split_nms});
  registry.add(
      "_local_scalar_dense",
      {.plan = item, .since = 2, .is_only_exported = true, .find_objection = refuse_floats});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
