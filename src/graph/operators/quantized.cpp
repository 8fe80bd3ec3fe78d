// Layers with quantized weights: Pumice's own operators, and PyTorch's for int8 and int4.
#include "ops/quantized/quantized.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/quantized/weight_only.h"

namespace pumice::graph {
namespace {

// Without its scales.
ops::Quantization quantization_of(const Arguments& arguments) {
  return {.format = &ops::weight_format(arguments.text("format")),
          .shape = arguments.integers("shape"),
          .group = arguments.integer("group")};
}

ops::QuantizedWeight weight_of(const Call& call) {
  ops::Quantization quantization = quantization_of(call);
  for (const std::optional<View>& scales : call.optional_tensors("scales")) {
    if (!scales) fail("one of its scales is missing");
    quantization.scales.push_back(*scales);
  }
  return {call.tensor("data"), quantization};
}

// From the sizes that the graph declares. Those of a weight in a file are fixed.
void check_weight(const Graph& graph, const Node& node) {
  const Arguments arguments(graph, node, {});
  const auto declared = [&](std::optional<int> number) {
    if (!number) fail("one of its scales is missing");
    const Value& value = graph.values[*number];
    for (const Expression& size : value.sizes) {
      expect(size.symbols().empty(), "its weight has a dynamic size");
    }
    return View::contiguous({}, value.dtype, value.evaluate_sizes({}));
  };
  expect(!arguments.varies("shape") && !arguments.varies("group"), "its weight has a dynamic size");
  ops::Quantization quantization = quantization_of(arguments);
  for (const auto& scales : arguments.values_of("scales"))
    quantization.scales.push_back(declared(scales));
  ops::check_weight({declared(arguments.value_of("data")), quantization});
}

ops::Contraction contraction_of(const Call& call) {
  const bool is_transposed = call.has("transposed") && call.flag("transposed");
  return is_transposed ? ops::Contraction::kN : ops::Contraction::kK;
}

void quantized_mm(Call& call) {
  const ops::QuantizedWeight weight = weight_of(call);
  const std::optional<View> bias =
      call.has("bias") ? std::optional(call.tensor("bias")) : std::nullopt;
  const View out = call.result();
  ops::quantized_matmul(call.device(), call.first(), weight, bias, out, contraction_of(call));
  Task* task = call.last_launch();
  if (task != nullptr && contraction_of(call) == ops::Contraction::kK) {
    task->as_siblings = ops::as_siblings(call.device(), call.first(), weight, bias, out);
  }
}

void quantized_grouped_mm(Call& call) {
  ops::quantized_grouped_matmul(call.device(), call.first(), weight_of(call), call.tensor("offs"),
                                call.result(), contraction_of(call));
}

void quantized_gathered_mm(Call& call) {
  ops::quantized_gathered_matmul(call.device(), call.first(), weight_of(call),
                                 call.tensor("indices"), call.result(), contraction_of(call));
}

void quantized_embedding(Call& call) {
  ops::quantized_embedding(call.device(), call.tensor("indices"), weight_of(call), call.result());
}

void dequantize(Call& call) { ops::dequantize(call.device(), weight_of(call), call.result()); }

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
  registry.add("pumice::quantized_mm",
               {.plan = quantized_mm, .since = 2, .check_weight = check_weight});
  registry.add("pumice::quantized_grouped_mm",
               {.plan = quantized_grouped_mm, .since = 2, .check_weight = check_weight});
  registry.add("pumice::quantized_gathered_mm",
               {.plan = quantized_gathered_mm, .since = 2, .check_weight = check_weight});
  registry.add("pumice::quantized_embedding",
               {.plan = quantized_embedding, .since = 2, .check_weight = check_weight});
  registry.add("pumice::dequantize",
               {.plan = dequantize, .since = 2, .check_weight = check_weight});
  registry.add("_weight_int8pack_mm", {.plan = linear_int8, .since = 1});
  registry.add("_convert_weight_to_int4pack", {.plan = pack_int4, .since = 1});
  registry.add("_weight_int4pack_mm", {.plan = linear_int4, .since = 1});
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
