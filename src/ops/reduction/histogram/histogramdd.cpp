#include "ops/reduction/histogram/histogramdd.h"

#include <algorithm>
#include <utility>

#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"
#include "ops/indexing/gather_scatter/gather_scatter.h"
#include "ops/reduction/reduce/reduce.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMaxSharedBins = 2048;
constexpr int64_t kPointsPerThread = 16;
constexpr int64_t kOperationsPerSearch = 64;
constexpr int64_t kOperationsPerSwap = 64;

// Binds the points and the edges, and dispatches. The caller binds where the bins go.
void find_bins(Device& device, Launch& launch, const HistogramInputs& inputs, const Dims& bins) {
  Dims starts;
  int64_t edge_count = 0;
  for (const View& axis : inputs.edges) {
    starts.push_back(edge_count);
    edge_count += axis.count();
  }
  const View& points = inputs.points;
  const Scratch edges(device, points.dtype, {edge_count});
  for (int axis = 0; axis < bins.size(); ++axis) {
    copy(device, inputs.edges[axis], edges.view().narrowed(0, starts[axis], bins[axis] + 1));
  }
  launch.compute_in(points.dtype)
      .define("POINTS_PER_THREAD", kPointsPerThread)
      .read("points", points)
      .read("edges", edges.view())
      .set_indices("point_strides", points.strides)
      .set_indices("first_edges", starts)
      .set_indices("bins", bins)
      .set_index("count", points.sizes[0])
      .arithmetic(points.count() * kOperationsPerSearch)
      .run_threads(divide_up(points.sizes[0], kPointsPerThread));
}

// Many points would wait for each other's atomics on a few bins in device memory.
void sum_in_shared_memory(Device& device, const HistogramInputs& inputs, const View& sums) {
  Launch launch(device, "ops/reduction/histogram/histogramdd.comp");
  launch.define("MAX_SHARED_BINS", kMaxSharedBins)
      .define("HAS_WEIGHTS", inputs.weights.has_value())
      .atomic("sums", sums)
      .set_int("total_bins", sums.count())
      .set_int("copies", std::min(kMaxSharedBins / sums.count(), launch.threads()));
  if (inputs.weights) {
    // At worst, each addition is tried again for every other thread.
    launch.read("weights", *inputs.weights)
        .set_index("weight_stride", inputs.weights->strides[0])
        .arithmetic(inputs.weights->count() * launch.threads() * kOperationsPerSwap);
  }
  find_bins(device, launch, inputs, sums.sizes);
}

void sum_by_scatter(Device& device, const HistogramInputs& inputs, const View& sums) {
  const Scratch numbers(device, DType::kInt64, {inputs.points.sizes[0]});
  Launch launch(device, "ops/reduction/histogram/histogramdd.comp");
  launch.label("bin_numbers").define("MAX_SHARED_BINS", 0).write("numbers", numbers.view());
  find_bins(device, launch, inputs, sums.sizes);
  const View table = folded(sums, 0);
  Selection selection = Selection::of_slices(table.sizes, {{numbers.view(), 0}});
  selection.skipped = -1;
  if (!inputs.weights) return scatter(device, table, selection, 1, {.combine = Combine::kSum});
  scatter(device, table, selection, *inputs.weights,
          {.combine = Combine::kSum, .is_ordered = inputs.is_ordered});
}

void write_density(Device& device, const std::vector<View>& edges, const View& sums,
                   const View& out) {
  static const Reduction& sum = reduction("sum");
  static constexpr ElementwiseOp kPerWidth{"per_width", 3, "math_divide(a, b - c)",
                                           ElementwiseOp::kReal};
  const DType wide = computed_as(out.dtype);
  const Scratch total(device, wide, {});
  const Scratch density(device, wide, sums.sizes);
  reduce(device, sum, wide, at_least_1d(folded(sums, 0)), DimSet().set(0), {total.view()});
  elementwise(device, kPerWidth, wide, {sums, total.view(), Scalar(0)}, density.view());
  for (int axis = 0; axis < out.rank(); ++axis) {
    const View lines = moved(density.view(), axis, out.rank() - 1);
    const int64_t bins = out.sizes[axis];
    elementwise(device, kPerWidth, wide,
                {lines, edges[axis].narrowed(0, 1, bins), edges[axis].narrowed(0, 0, bins)}, lines);
  }
  copy(device, density.view(), out);
}

void check_sizes(const HistogramInputs& inputs, const View& out) {
  const View& points = inputs.points;
  expect(points.rank() == 2 && points.sizes[1] == out.rank() &&
             std::ssize(inputs.edges) == out.rank() &&
             (!inputs.weights || inputs.weights->sizes == Dims{points.sizes[0]}),
         "a histogram's sizes do not match");
  for (int axis = 0; axis < out.rank(); ++axis) {
    expect(out.sizes[axis] > 0 && inputs.edges[axis].sizes == Dims{out.sizes[axis] + 1},
           "a histogram needs at least one bin, and one more edge than bins");
  }
}

}  // namespace

void histogramdd(Device& device, const HistogramInputs& inputs, const View& out) {
  check_sizes(inputs, out);
  // Counts are int32 where they fit, because every device has 32-bit atomics.
  const DType count_type =
      std::in_range<int32_t>(inputs.points.sizes[0]) ? DType::kInt32 : DType::kInt64;
  const Scratch scratch(device, inputs.weights ? computed_as(out.dtype) : count_type, out.sizes);
  const View& sums = scratch.view();
  fill(device, sums, 0);
  if (inputs.points.count() > 0) {
    const bool fits_shared_memory = sums.count() <= kMaxSharedBins && bytes_of(sums.dtype) == 4 &&
                                    !(inputs.weights && inputs.is_ordered);
    (fits_shared_memory ? sum_in_shared_memory : sum_by_scatter)(device, inputs, sums);
  }
  if (inputs.is_density) return write_density(device, inputs.edges, sums, out);
  copy(device, sums, out);
}

}  // namespace pumice::ops
