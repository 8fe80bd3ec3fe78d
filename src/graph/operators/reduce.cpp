// Reductions: sum, mean, prod, extremes, any and all, variance, and vector norms.
#include "ops/reduction/reduce/reduce.h"
#include "graph/ir/operator.h"
#include "graph/planner/call.h"

namespace pumice::graph {
namespace {

using ops::DimSet;
using ops::reduction;

DimSet reduced_dims(const Call& call, const View& input) {
  DimSet dims;
  if (call.has("dim")) {
    for (const int64_t dim : call.integers("dim")) dims.set(Call::wrapped(dim, input.rank()));
  }
  // An empty list means every dimension, except to any() and all().
  if (dims.none() && call.sizes().product() == 1) dims.set();
  return dims;
}

// One workgroup takes a whole row, so longer rows could leave the device idle.
constexpr int64_t kMaxChainedRow = 16384;

// The reduction as a chain over its input, if it is a sum of floats along the innermost dimensions.
std::optional<Chain> as_row_sum(const ops::Reduction& op, const View& input, const View& out) {
  const bool is_norm = &op == &ops::norm_reduction(2);
  const bool is_mean = &op == &reduction("mean");
  const auto is_narrow_float = [](DType dtype) { return computed_as(dtype) == DType::kFloat32; };
  if ((!is_norm && !is_mean && &op != &reduction("sum")) || !is_narrow_float(input.dtype) ||
      !is_narrow_float(out.dtype) || input.count() == 0 || input.is_expanded()) {
    return std::nullopt;
  }
  const int64_t length = input.count() / out.count();
  const View layout = ops::dense({}, input.dtype, input.sizes, ops::order_of(input));
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (out.sizes[dim] < input.sizes[dim] && layout.strides[dim] >= length) return std::nullopt;
  }
  if (length == 1 || length > kMaxChainedRow) return std::nullopt;

  Chain chain;
  const auto apply = [&](const char* row, std::vector<int> operands) {
    return chain.apply(ops::elementwise_op(row), DType::kFloat32, DType::kFloat32,
                       std::move(operands));
  };
  const int element = chain.cast(chain.load(input), out.dtype);
  int result = chain.row_sum(is_norm ? apply("square", {element}) : element, layout, length);
  if (is_norm) result = apply("sqrt", {result});
  if (is_mean) result = apply("div", {result, chain.number(length, DType::kFloat32, true)});
  chain.store(result, out.broadcast_to(input.sizes));
  return chain;
}

// `results` say which of the call's results get the reduction's first and second outputs.
void reduce(Call& call, const ops::Reduction& op, DType dtype,
            std::initializer_list<size_t> results, double parameter = 0) {
  const View input = at_least_1d(call.first());
  const DimSet dims = reduced_dims(call, input);
  Dims kept = input.sizes;
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (dims[dim]) kept[dim] = 1;
  }
  std::vector<View> outputs;
  for (const size_t result : results) {
    outputs.push_back(call.temporary(call.dtype(result), kept, ops::order_of(input)));
    expect(kept.product() == call.sizes(result).product(), "its result has the wrong size");
    call.set_result(ops::reshaped(outputs.back(), call.sizes(result)).value(), result);
  }
  ops::reduce(call.device(), op, dtype, input, dims,
              {outputs[0], outputs.size() > 1 ? std::optional(outputs[1]) : std::nullopt},
              parameter);
  if (Task* task = call.last_launch()) task->as_row_sum = as_row_sum(op, input, outputs[0]);
}

// Unlike a sum, an extreme has no value for no elements.
void find_extreme(Call& call, const ops::Reduction& op, DType dtype,
                  std::initializer_list<size_t> results) {
  expect(call.first().count() > 0, "its input has no elements");
  reduce(call, op, dtype, results);
}

void add_operators(Registry& registry) {
  const auto add = [&](std::string_view names, const std::function<void(Call&)>& plan) {
    registry.add(names, {.plan = plan, .since = 1});
  };
  const auto in_result_type = [&](const char* names, const char* row) {
    const auto plan = [row](Call& call) { reduce(call, reduction(row), call.dtype(), {0}); };
    registry.add(names, {.plan = plan, .since = 1, .takes_complex = true});
  };
  in_result_type("sum sum.dim_IntList", "sum");
  in_result_type("mean mean.dim", "mean");
  in_result_type("prod prod.dim_int", "prod");
  for (const std::string row : {"any", "all"}) {
    add(concat(row, ' ', row, ".dim ", row, ".dims"),
        [row](Call& call) { reduce(call, reduction(row), DType::kBool, {0}); });
  }
  for (const std::string extreme : {"max", "min"}) {
    const ops::Reduction* op = &reduction("arg" + extreme);
    const ops::Reduction* of_value = &reduction("a" + extreme);
    add(concat(extreme, " a", extreme),
        [of_value](Call& call) { find_extreme(call, *of_value, call.dtype(), {0}); });
    add("arg" + extreme, [op](Call& call) { find_extreme(call, *op, call.first().dtype, {0}); });
    add(extreme + ".dim",
        [op](Call& call) { find_extreme(call, *op, call.first().dtype, {1, 0}); });
  }
  for (const std::string row : {"var", "std"}) {
    const auto correction = [](const Call& call) {
      return call.has("correction") ? call.real("correction") : 1;
    };
    add(row + ".correction",
        [=](Call& call) { reduce(call, reduction(row), call.dtype(), {0}, correction(call)); });
    add(row + "_mean.correction",
        [=](Call& call) { reduce(call, reduction(row), call.dtype(), {0, 1}, correction(call)); });
  }
  add("linalg_vector_norm", [](Call& call) {
    const double power = call.real("ord");
    reduce(call, ops::norm_reduction(power), call.dtype(), {0}, power);
  });
}

const Registration registration(add_operators);

}  // namespace
}  // namespace pumice::graph
