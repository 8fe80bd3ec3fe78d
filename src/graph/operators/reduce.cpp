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
}

void add_operators(Registry& registry) {
  const auto add = [&](std::string_view names, const std::function<void(Call&)>& plan) {
    registry.add(names, {.plan = plan, .since = 1});
  };
  const auto in_result_type = [&](const char* names, const char* row) {
    add(names, [row](Call& call) { reduce(call, reduction(row), call.dtype(), {0}); });
  };
  in_result_type("sum sum.dim_IntList", "sum");
  in_result_type("mean mean.dim", "mean");
  in_result_type("prod prod.dim_int", "prod");
  in_result_type("max amax", "amax");
  in_result_type("min amin", "amin");
  for (const std::string row : {"any", "all"}) {
    add(concat(row, ' ', row, ".dim ", row, ".dims"),
        [row](Call& call) { reduce(call, reduction(row), DType::kBool, {0}); });
  }
  for (const std::string extreme : {"max", "min"}) {
    const ops::Reduction* op = &reduction("arg" + extreme);
    add("arg" + extreme, [op](Call& call) { reduce(call, *op, call.first().dtype, {0}); });
    add(extreme + ".dim", [op](Call& call) { reduce(call, *op, call.first().dtype, {1, 0}); });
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
