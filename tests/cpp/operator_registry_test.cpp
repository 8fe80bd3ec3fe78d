// An operator that is added in one file, under Pumice's own namespace.
#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "graph/planner/plan.h"
#include "graph/serialization/traced.h"
#include "ops/foreach/foreach.h"
#include "support.h"

namespace pumice::testing {
namespace {

// Its launch has a table.
void negate(graph::Call& call) {
  const ops::View out = call.result();
  ops::foreach_elementwise(call.device(), ops::elementwise_op("neg"), {.lists = {{call.first()}}},
                           {out});
}

std::optional<graph::Objection> refuse_bool(const graph::Arguments& arguments) {
  if (arguments.dtype_of("self") != DType::kBool) return std::nullopt;
  return graph::Objection{"truth values"};
}

const graph::Registration registration([](graph::Registry& registry) {
  registry.add("pumice::test_negate", {.plan = negate, .find_objection = refuse_bool});
});

// y = exp2(test_negate(x)). Dtypes have the numbers of graph/serialization/dtype_numbers.h.
graph::Graph graph_of(int dtype) {
  const auto call = [](const char* target, const char* from, const char* to) {
    return concat(R"({"target": "torch.ops.)", target,
                  R"(", "inputs": [{"name": "self", "arg": {"as_tensor": {"name": ")", from,
                  R"("}}}], "outputs": [{"as_tensor": {"name": ")", to, R"("}}]})");
  };
  const std::string value = concat(R"({"dtype": )", dtype, R"(, "sizes": [{"as_int": 3}]})");
  return graph::read_traced_graph(concat(
      R"({"symbols": [], "inputs": ["x"], "outputs": [{"name": "y", "order": null}], "nodes": [)",
      call("pumice.test_negate.default", "x", "t"), ',', call("aten.exp2.default", "t", "y"),
      R"(], "tensor_values": {"x": )", value, R"(, "t": )", value, R"(, "y": )", value, "}}"));
}

TEST(Registry, PlansPumicesOwnOperatorBesideATens) {
  gpu::Device& device = gpu::Device::get(0);
  const TestTensor x(device, DType::kFloat32, {3}, {-2, 0, 1});
  const TestTensor y(device, DType::kFloat32, {3});
  const graph::Plan plan(device, graph_of(7), {&x.view(), 1}, {});
  plan.run({&x.view(), 1}, {&y.view().data, 1});
  EXPECT_EQ(y.values(), (std::vector<float>{4, 1, 0.5}));
  EXPECT_CONTAINS(plan.text(), "2 dispatches, 1 barriers");
}

TEST(Registry, APlanHeedsAnObjection) {
  gpu::Device& device = gpu::Device::get(0);
  const TestTensor x(device, DType::kBool, {3});
  const auto plan = [&] { const graph::Plan made(device, graph_of(12), {&x.view(), 1}, {}); };
  EXPECT_EQ(message_of<Unsupported>(plan),
            "pumice.test_negate.default (t): the engine cannot run it with truth values");
}

TEST(Registry, RefusesASecondDescriptorAndAnUnreleasedSet) {
  graph::Registry registry;
  registry.add("cat", {});
  EXPECT_CONTAINS(message_of([&] { registry.add("cat.default", {}); }), "two descriptors");
  EXPECT_CONTAINS(message_of([&] { registry.add("flip", {.since = graph::kOperatorSet + 1}); }),
                  "kOperatorSet");
}

}  // namespace
}  // namespace pumice::testing
