#include "ops/reduction/segments/segments.h"

#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

// Binds what bounds.glsl needs.
Launch& bind_bounds(Launch& launch, const View& bounds, int64_t elements) {
  return launch.read("bounds", bounds)
      .set_index("bound_stride", bounds.strides.back())
      .set_divisor("segments", bounds.sizes.back() - 1)
      .set_index("elements", elements);
}

// Binds what segment_reduce.glsl needs.
Launch& bind_reduction(Launch& launch, const SegmentReduction& reduction, int64_t results) {
  const View& data = reduction.data;
  const bool is_mean = reduction.combine == Combine::kMean;
  return bind_bounds(launch, reduction.bounds, data.sizes[1])
      .may_report("a segment's bound of {value} is out of order, or beyond {limit} elements")
      .compute_in(data.dtype)
      .define("COMBINE", static_cast<int64_t>(is_mean ? Combine::kSum : reduction.combine))
      .define("IS_MEAN", is_mean)
      .read("data", data)
      .set_value("initial", reduction.initial.value_or(
                                identity_of(reduction.combine, computed_as(data.dtype))))
      .set_divisor("features", data.sizes[2])
      .set_index("count", results);
}

}  // namespace

void write_segment_ids(Device& device, const View& bounds, bool must_cover, const View& out) {
  Launch launch(device, "ops/reduction/segments/segment_ids.comp");
  launch.label("number");
  bind_bounds(launch, bounds, out.count())
      .may_report("a bound of {value} is out of order, or does not fit {limit} elements")
      .write("dst", out)
      .set_index("dst_stride", out.strides[0])
      .set_index("bound_count", bounds.count())
      .set_int("must_cover", must_cover)
      .run_threads(std::max(out.count(), bounds.count()));
}

void reduce_segments(Device& device, const SegmentReduction& reduction, const View& out) {
  Launch launch(device, "ops/reduction/segments/segment_reduce.comp");
  launch.label("reduce");
  bind_reduction(launch, reduction, out.count())
      .write("dst", out)
      .set_int("has_initial", reduction.initial.has_value())
      .run_threads(out.count());
}

void reduce_segments_backward(Device& device, const SegmentReduction& reduction, const View& result,
                              const View& gradient, const View& out) {
  fill(device, out, 0);
  Launch launch(device, "ops/reduction/segments/segment_reduce_backward.comp");
  launch.label("reduce_backward");
  bind_reduction(launch, reduction, result.count())
      .read("results", result)
      .read("gradient", gradient)
      .write("dst", out)
      .run_threads(result.count());
}

void reduce_bags(Device& device, const Bags& bags, const View& out, const View& sizes,
                 const View& max_indices) {
  const bool is_maximum = bags.combine == Combine::kMaximum;
  Launch launch(device, "ops/reduction/segments/embedding_bag.comp");
  launch.label("bags");
  bind_bounds(launch, bags.bounds, bags.rows.count())
      .may_report("index or offset {value} is out of bounds for size {limit}")
      .compute_in(out.dtype)
      .define("IS_MAXIMUM", is_maximum)
      .define("HAS_SAMPLE_WEIGHTS", bags.sample_weights.has_value());
  if (is_maximum) launch.write("max_indices", max_indices);
  if (bags.sample_weights) {
    launch.read("sample_weights", *bags.sample_weights)
        .set_index("sample_weight_stride", bags.sample_weights->strides[0]);
  }
  launch.read("table", bags.table)
      .read("rows", bags.rows)
      .write("dst", out)
      .write("sizes", sizes)
      .set_index("row_stride", bags.rows.strides[0])
      .set_index("table_rows", bags.table.sizes[0])
      .set_indices("table_strides", bags.table.strides)
      .set_uint64("padding", bags.padding)
      .set_int("is_mean", bags.combine == Combine::kMean)
      .set_divisor("features", out.sizes[1])
      .set_index("count", out.count())
      .run_threads(out.count());
}

}  // namespace pumice::ops
