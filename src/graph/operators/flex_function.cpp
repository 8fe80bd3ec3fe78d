// Each node is planned by its own descriptor, as if on tensors of one element. The chains that come
// of that are joined through those tensors, which never get any memory.
#include "graph/operators/flex_function.h"

#include <utility>

#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "graph/serialization/traced.h"
#include "ops/attention/flex/step_builder.h"

namespace pumice::graph {
namespace {

using Step = Chain::Step;
using Kind = Step::Kind;

// PyTorch traces a score in the query's dtype, but means it to be float32.
DType widened(DType dtype) {
  if (dtype == DType::kFloat16 || dtype == DType::kBFloat16) return DType::kFloat32;
  if (is_complex(dtype) || (is_float(dtype) && dtype != DType::kFloat32)) {
    fail<Unsupported>("a function computes in ", name_of(dtype));
  }
  return dtype;
}

class Reader {
 public:
  Reader(gpu::Device& device, const Graph& graph, std::span<const int64_t> symbols,
         int64_t positions)
      : graph_(graph),
        builder_(positions),
        planning_{.device = device,
                  .graph = graph,
                  .symbols = symbols,
                  .work = work_,
                  .views = std::vector<std::optional<View>>(graph.values.size()),
                  .is_used = std::vector<bool>(graph.values.size(), true),
                  .is_mutated = std::vector<bool>(graph.inputs.size())} {}

  ops::FlexFunction read(std::span<const View> tensors, std::span<const View> sums) {
    expect(graph_.inputs.size() >= tensors.size(), "a function has too few inputs");
    const size_t parameters = graph_.inputs.size() - tensors.size();
    for (size_t i = 0; i < parameters; ++i) {
      const int id = graph_.inputs[i];
      define(id, {}, add({.kind = Kind::kPosition, .dtype = widened(graph_.values[id].dtype)}));
    }
    for (size_t i = 0; i < tensors.size(); ++i)
      add_tensor(graph_.inputs[parameters + i], tensors[i]);
    for (const Node& node : graph_.nodes) add_node(node);

    size_t output = 0;
    const auto next_output = [&] { return step_of(graph_.outputs.at(output++).value); };
    ops::FlexFunction function{builder_.steps(), next_output()};
    for (const View& view : sums) {
      ops::FlexFunction::Scatter scatter{next_output(), {}, view};
      for (int dim = 0; dim < view.rank(); ++dim) scatter.indices.push_back(next_output());
      function.scatters.push_back(std::move(scatter));
    }
    return function;
  }

 private:
  int add(Step step) { return builder_.add(std::move(step)); }

  int add_load(const View& view, std::vector<int> indices) {
    const DType dtype = computed_as(view.dtype) == DType::kFloat32 ? DType::kFloat32 : view.dtype;
    return add({.kind = Kind::kLoad,
                .dtype = widened(dtype),
                .operands = std::move(indices),
                .view = view});
  }

  void define(int id, const Dims& sizes, int step) {
    const View view =
        planning_.allocate(graph_.values[id].dtype, sizes, ops::row_major(sizes.size()));
    planning_.views[id] = view;
    steps_[view.data.slot()] = step;
  }

  int step_of(int id) const {
    const std::optional<View>& view = planning_.views[id];
    if (!view) fail<Unsupported>("a function uses all of ", graph_.values[id].name);
    return steps_.at(view->data.slot());
  }

  void add_tensor(int id, const View& view) {
    tensors_[id] = view;
    if (view.count() == 1) define(id, view.sizes, add_load({view.data, view.dtype, {}, {}}, {}));
  }

  void add_index(const Call& call, const Node& node) {
    const auto tensor = tensors_.find(call.value_of("self"));
    std::vector<int> indices;
    for (const std::optional<int> index : call.values_of("indices")) {
      if (index) indices.push_back(step_of(*index));
    }
    if (tensor == tensors_.end() || std::ssize(indices) != tensor->second.rank()) {
      fail<Unsupported>("a function takes a slice of a tensor");
    }
    define(node.results[0], call.sizes(), add_load(tensor->second, std::move(indices)));
  }

  void add_node(const Node& node) {
    Call call(planning_, node);
    if (node.results.size() != 1 || call.sizes().product() != 1) {
      fail<Unsupported>("a function's ", node.op->short_name(), " makes more than one number");
    }
    if (node.op->name == "aten.index.Tensor") return add_index(call, node);
    for (const int operand : node.operands()) step_of(operand);
    node.op->plan(call);
    work_.collect_launches(call.name());
    for (const Task& task : std::exchange(work_.tasks, {})) {
      if (!task.chain || !add_chain(*task.chain)) {
        fail<Unsupported>("a function's ", node.op->short_name(), " is not elementwise");
      }
    }
  }

  // Returns whether a function can have all of its steps.
  bool add_chain(const Chain& chain) {
    std::vector<int> numbers;
    for (Step step : chain.steps()) {
      if (step.kind == Kind::kLoad) {
        numbers.push_back(steps_.at(step.view.data.slot()));
        continue;
      }
      const bool is_special =
          step.op != nullptr && (step.op->flags & ops::ElementwiseOp::kSpecial) != 0;
      if (step.has_view() || is_special) return false;
      for (int& operand : step.operands) operand = numbers[operand];
      step.dtype = widened(step.dtype);
      step.compute = widened(step.compute);
      numbers.push_back(add(std::move(step)));
    }
    for (const Chain::Store& store : chain.stores()) {
      if (!store.is_plain()) return false;
      steps_[store.view.data.slot()] = numbers[store.step];
    }
    return true;
  }

  const Graph& graph_;
  ops::FlexStepBuilder builder_;
  Work work_;
  Planning planning_;
  std::map<int, int> steps_;     // by slot
  std::map<int, View> tensors_;  // by value
};

}  // namespace

ops::FlexFunction read_flex_function(gpu::Device& device, std::string_view traced_graph,
                                     std::span<const View> tensors,
                                     std::span<const int64_t> symbols, int64_t positions,
                                     std::span<const View> sums) {
  const Graph graph = read_traced_graph(traced_graph);
  const gpu::GraphCapture::Pause pause;  // the reader has slots of its own
  return Reader(device, graph, symbols, positions).read(tensors, sums);
}

}  // namespace pumice::graph
