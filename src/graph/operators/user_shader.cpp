#include "graph/operators/user_shader.h"

#include "graph/ir/operator.h"
#include "graph/planner/call.h"
#include "ops/user_shader/user_shader.h"
#include "text/printable.h"

namespace pumice::graph {
namespace {

constexpr std::string_view kName = "pumice.shader.default";

const ops::UserKernel& kernel_of(const Arguments& arguments) {
  return ops::user_kernel(arguments.text("source"), arguments.text("kernel"));
}

template <class Item>
std::vector<Item> without_gaps(const std::vector<std::optional<Item>>& items) {
  std::vector<Item> all;
  for (const std::optional<Item>& item : items) {
    if (!item) fail("one of its tensors is missing");
    all.push_back(*item);
  }
  return all;
}

std::optional<int64_t> group_size_of(const Arguments& arguments) {
  return arguments.has("group_size") ? std::optional(arguments.integer("group_size"))
                                     : std::nullopt;
}

// As what `empty` makes is.
bool is_unwritten(Work& work, const View& view) {
  const auto writes_it = [&](const gpu::Access& access) {
    return access.writes && access.range.begin.slot() == view.data.slot();
  };
  return work.is_temporary(view.data.slot()) &&
         std::none_of(work.tasks.rbegin(), work.tasks.rend(), [&](const Task& task) {
           return std::ranges::any_of(task.accesses(), writes_it);
         });
}

// Each result starts as a copy of its tensor, since the kernel need not write every element.
void shader(Call& call) {
  ops::ShaderArguments arguments{
      .integers = call.scalars("integers"),
      .reals = call.has("reals") ? call.scalars("reals") : std::vector<Scalar>(),
      .threads = call.integer("threads"),
      .group_size = group_size_of(call)};
  for (const View& old : without_gaps(call.optional_tensors("written"))) {
    const View result = call.result(arguments.written.size());
    expect(result.dtype == old.dtype && result.sizes == old.sizes, "a result does not fit");
    if (!is_unwritten(call.work(), old)) call.copy(old, result);
    arguments.written.push_back(result);
  }
  for (const View& view : without_gaps(call.optional_tensors("read"))) {
    arguments.read.push_back(call.in_order(view, ops::row_major(view.rank())));
  }
  ops::run_user_kernel(call.device(), kernel_of(call), arguments);
}

// Sizes are not known yet, and any number stands for one that depends on them.
void check(const Graph& graph, const Node& node) {
  const Arguments arguments(graph, node, {});
  const auto views = [&](Arguments::Key key) {
    std::vector<View> all;
    for (const int number : without_gaps(arguments.values_of(key))) {
      const Value& value = graph.values[number];
      all.push_back(View::contiguous({}, value.dtype, Dims::filled(std::ssize(value.sizes), 1)));
    }
    return all;
  };
  const auto numbers = [&](Arguments::Key key) {
    if (!arguments.has(key)) return std::vector<Scalar>();
    if (!arguments.varies(key)) return arguments.scalars(key);
    const auto* list = std::get_if<Argument::List>(&node.find(key)->content);
    return std::vector<Scalar>(list != nullptr ? list->size() : 1, 0);
  };
  ops::check_user_kernel(kernel_of(arguments),
                         {.written = views("written"),
                          .read = views("read"),
                          .integers = numbers("integers"),
                          .reals = numbers("reals"),
                          .threads = arguments.varies("threads") ? 0 : arguments.integer("threads"),
                          .group_size = group_size_of(arguments)});
}

void add_operators(Registry& registry) {
  registry.add("pumice::shader", {.plan = shader, .since = 2, .takes_complex = true});
}

const Registration registration(add_operators);

}  // namespace

void refuse_user_shaders(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.op->name != kName) continue;
    fail("it carries a shader of its own (",
         text::printable(Arguments(graph, node, {}).text("kernel")),
         "), which is code. If you trust the file, give pumice-run --allow-shaders, or set "
         "LoadOptions::allow_shaders in C++, PUMICE_LOAD_ALLOW_SHADERS in C, or "
         "allow_shaders in Python");
  }
}

void check_user_shaders(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    if (node.op->name == kName) check(graph, node);
  }
}

}  // namespace pumice::graph
