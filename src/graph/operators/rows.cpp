// Reductions, softmax, scans and sorting.
#include "graph/operators/call.h"
#include "graph/operators/table.h"
#include "ops/normalization/softmax/softmax.h"
#include "ops/reduction/reduce/reduce.h"
#include "ops/reduction/scan/scan.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::graph {
namespace {

using ops::DimSet;
using ops::reduction;
using ops::SoftmaxKind;

DimSet reduced_dims(const Call& call, const View& input) {
  DimSet dims;
  if (call.has("dim")) {
    for (const int64_t dim : call.integers("dim")) dims.set(call.wrapped(dim, input.rank()));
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
    call.expect(kept.product() == call.sizes(result).product(), "its result has the wrong size");
    call.set_result(ops::reshaped(outputs.back(), call.sizes(result)).value(), result);
  }
  ops::reduce(call.device(), op, dtype, input, dims,
              {outputs[0], outputs.size() > 1 ? std::optional(outputs[1]) : std::nullopt},
              parameter);
}

void add_reductions(Operators& table) {
  const auto in_result_type = [&](const char* names, const char* row) {
    table.add(names, [row](Call& call) { reduce(call, reduction(row), call.dtype(), {0}); });
  };
  in_result_type("sum sum.dim_IntList", "sum");
  in_result_type("mean mean.dim", "mean");
  in_result_type("prod prod.dim_int", "prod");
  in_result_type("max amax", "amax");
  in_result_type("min amin", "amin");
  for (const std::string row : {"any", "all"}) {
    table.add(concat(row, ' ', row, ".dim ", row, ".dims"),
              [row](Call& call) { reduce(call, reduction(row), DType::kBool, {0}); });
  }
  for (const std::string extreme : {"max", "min"}) {
    const ops::Reduction* op = &reduction("arg" + extreme);
    table.add("arg" + extreme, [op](Call& call) { reduce(call, *op, call.first().dtype, {0}); });
    table.add(extreme + ".dim",
              [op](Call& call) { reduce(call, *op, call.first().dtype, {1, 0}); });
  }
  for (const std::string row : {"var", "std"}) {
    const auto correction = [](const Call& call) {
      return call.has("correction") ? call.real("correction") : 1;
    };
    table.add(row + ".correction", [=](Call& call) {
      reduce(call, reduction(row), call.dtype(), {0}, correction(call));
    });
    table.add(row + "_mean.correction", [=](Call& call) {
      reduce(call, reduction(row), call.dtype(), {0, 1}, correction(call));
    });
  }
  table.add("linalg_vector_norm", [](Call& call) {
    const double power = call.real("ord");
    reduce(call, ops::norm_reduction(power), call.dtype(), {0}, power);
  });
}

template <SoftmaxKind kKind>
void softmax(Call& call) {
  const View input = at_least_1d(call.first());
  const View out = at_least_1d(call.result_like(call.first()));
  ops::softmax(call.device(), kKind, input, call.dim("dim", input.rank()), out);
}

template <SoftmaxKind kKind>
void softmax_backward(Call& call) {
  const View result = at_least_1d(call.tensor("output"));
  const View out = at_least_1d(call.result_like(call.tensor("output")));
  ops::softmax_backward(call.device(), kKind, at_least_1d(call.first()), result,
                        call.dim("dim", result.rank()), out);
}

template <const ops::Scan& kScan>
void scan(Call& call) {
  const View input = at_least_1d(call.first());
  const View out = at_least_1d(call.result_like(call.first()));
  ops::scan(call.device(), kScan, input, call.dim("dim", input.rank()), out);
}

void sort(Call& call, bool descends) {
  const View input = at_least_1d(call.first());
  const View values = at_least_1d(call.result(0));
  const View positions = at_least_1d(call.result(1));
  const int dim = call.dim("dim", input.rank());
  call.expect(values.dtype == input.dtype && values.sizes == positions.sizes &&
                  values.rank() == input.rank() && values.sizes[dim] <= input.sizes[dim] &&
                  values.sizes == input.narrowed(dim, 0, values.sizes[dim]).sizes,
              "its results do not fit its input");
  ops::sort(call.device(), input, dim,
            descends ? ops::Direction::kDescending : ops::Direction::kAscending, values, positions);
}

}  // namespace

void add_rows(Operators& table) {
  add_reductions(table);
  table.add("_softmax", softmax<SoftmaxKind::kPlain>);
  table.add("_safe_softmax", softmax<SoftmaxKind::kSafe>);
  table.add("_log_softmax", softmax<SoftmaxKind::kLog>);
  table.add("_softmax_backward_data", softmax_backward<SoftmaxKind::kPlain>, kNotExported);
  table.add("_log_softmax_backward_data", softmax_backward<SoftmaxKind::kLog>, kNotExported);
  table.add("cumsum", scan<ops::kCumsum>);
  table.add("cumprod", scan<ops::kCumprod>);
  table.add("sort sort.stable", [](Call& call) { sort(call, call.flag("descending")); });
  table.add("topk", [](Call& call) { sort(call, call.flag("largest")); });
}

}  // namespace pumice::graph
