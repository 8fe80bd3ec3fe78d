#include "ops/indexing/gather_scatter/gather_scatter.h"

#include <limits>
#include <utility>

#include "gpu/base/arithmetic.h"
#include "ops/elementwise/elementwise.h"
#include "ops/indexing/gather_scatter/locator.h"
#include "ops/sorting/sort/sort.h"

namespace pumice::ops {
namespace {

// The accesses that a thread keeps in flight.
constexpr int64_t kCopySteps = 4;
constexpr int64_t kAtomicSteps = 8;

constexpr ElementwiseOp kFloatMean{"scatter_mean", 2, "b > 1 ? math_divide(a, b) : a",
                                   ElementwiseOp::kReal};
constexpr ElementwiseOp kIntegerMean{"scatter_mean", 2, "b != 0 ? math_floor_divide(a, b) : a",
                                     ElementwiseOp::kBool | ElementwiseOp::kInteger};

enum class CopyDirection : uint8_t { kFromTable, kToTable };

void copy_selection(Device& device, const View& table, const Selection& selection,
                    const View& dense, CopyDirection direction) {
  const Locator locator(device, table, selection);
  const LoopNest nest = locator.loops(dense);
  const int64_t vector_width = locator.vector_width(nest);
  Launch launch(device, "ops/indexing/gather_scatter/gather_scatter.comp");
  if (direction == CopyDirection::kToTable) {
    launch.label("scatter").read("dense", dense.as_bits()).write("table", table.as_bits());
  } else {
    launch.label("gather").read("table", table.as_bits()).write("dense", dense.as_bits());
  }
  locator.bind(launch, nest)
      .define("WRITES_TABLE", direction == CopyDirection::kToTable)
      .define("VECTOR_WIDTH", vector_width)
      .define("STEPS", kCopySteps)
      .run_threads(divide_up(nest.count(), vector_width * kCopySteps));
}

// Binds what scatter_source.glsl needs.
Launch& bind_source(Launch& launch, DType dtype, const View& source, Combine combine,
                    Scalar alpha) {
  return launch.compute_in(dtype)
      .define("COMBINE", static_cast<int64_t>(combine))
      .read("dense", source)
      .set_value("alpha", alpha);
}

void scatter_atomic(Device& device, const View& table, const Selection& selection,
                    const View& source, Combine combine, Scalar alpha) {
  const Locator locator(device, table, selection);
  const LoopNest nest = locator.loops(source);
  Launch launch(device, "ops/indexing/gather_scatter/scatter_atomic.comp");
  launch.label("accumulate");
  const int64_t width = locator.is_slice_innermost(nest) ? nest.sizes()[0] : launch.threads();
  const int64_t rows = divide_up(nest.count(), width);
  const int64_t row_blocks = divide_up(rows, kAtomicSteps);
  bind_source(locator.bind(launch, nest), table.dtype, source, combine, alpha)
      .define("STEPS", kAtomicSteps)
      .atomic("table", table)
      .set_divisor("width", width)
      .set_index("rows", rows)
      .set_index("row_blocks", row_blocks)
      .run_threads(row_blocks * width);
}

// The deterministic scatter. Whole slices are sorted by destination, so an embedding's gradient
// sorts one key for each token.
void scatter_sorted(Device& device, const View& table, const Selection& selection,
                    const View& source, Combine combine, Scalar alpha) {
  Locator locator(device, table, selection);
  std::array inner{source, locator.table_view()};
  View outer = source;
  for (int dim = 0; dim < source.rank(); ++dim) {
    if (locator.is_slice_dim(dim)) {
      locator.drop(dim);
      outer.sizes[dim] = 1;
    } else {
      inner[0].sizes[dim] = inner[1].sizes[dim] = 1;
    }
  }
  const int64_t slices = outer.count();
  const bool is_small = locator.extent() <= std::numeric_limits<int32_t>::max();
  const DType key = is_small ? DType::kInt32 : DType::kInt64;
  const Scratch offsets(device, key, {slices});
  const Scratch sorted(device, key, {slices});
  const Scratch order(device, DType::kInt64, {slices});
  locator.write_offsets(View::contiguous(offsets.view().data, key, outer.sizes));
  sort(device, offsets.view(), 0, Direction::kAscending, sorted.view(), order.view());

  const LoopNest within(inner);
  const LoopNest across({&outer, 1}, LoopNest::Order::kLogical);
  Launch launch(device, "ops/indexing/gather_scatter/scatter_sorted.comp");
  launch.label("in_order").allow_complex();
  bind_source(launch, table.dtype, source, combine, alpha)
      .read("offsets", sorted.view())
      .read("order", order.view())
      .update("table", table)
      .set_index("extent", locator.extent())
      .set_index("slices", slices)
      .set_divisor("slice_elements", within.count())
      .set_divisors("inner_sizes", within.sizes())
      .set_indices("dense_inner_strides", within.strides(0))
      .set_indices("table_inner_strides", within.strides(1))
      .set_divisors("outer_sizes", across.sizes())
      .set_indices("dense_outer_strides", across.strides(0))
      .run_threads(source.count());
}

// The table's dtype is one that shaders compute in. A mean is left as a sum.
void accumulate(Device& device, const View& table, const Selection& selection, const View& source,
                const ScatterOptions& options) {
  const Combine combine = options.combine == Combine::kMean ? Combine::kSum : options.combine;
  if (!options.includes_table) scatter(device, table, selection, identity_of(combine, table.dtype));
  const bool has_atomics = !is_complex(table.dtype) &&
                           (bytes_of(table.dtype) == 4 || device.capabilities().int64_atomics);
  if (!has_atomics || (options.is_ordered && is_float(table.dtype))) {
    return scatter_sorted(device, table, selection, source, combine, options.alpha);
  }
  scatter_atomic(device, table, selection, source, combine, options.alpha);
}

void divide_by_counts(Device& device, const View& sums, const Selection& selection,
                      bool includes_table, const View& table) {
  const Scratch counts(device, DType::kInt32, table.sizes);
  fill(device, counts.view(), includes_table ? 1 : 0);
  scatter(device, counts.view(), selection, 1, {.combine = Combine::kSum});
  if (is_float(table.dtype)) {
    return elementwise(device, kFloatMean, sums.dtype, {sums, counts.view()}, table);
  }
  elementwise(device, kIntegerMean, table.dtype, {sums, counts.view()}, table);
}

// The same selection from table.as_real().
Selection with_parts(Selection selection, const View& table) {
  selection.table_dims.push_back(table.rank());
  selection.sizes.push_back(2);
  for (Index& index : selection.indices) {
    index.values = index.values.unsqueezed(index.values.rank()).broadcast_to(selection.sizes);
  }
  return selection;
}

// The parts of complex numbers add up apart, and so with the atomics of real ones.
void add_parts(Device& device, const View& table, const Selection& selection, const View& source,
               ScatterOptions options) {
  static const ElementwiseOp& multiply = elementwise_op("mul");
  std::optional<Scratch> scaled;
  if (options.alpha.imaginary() != 0 || !is_complex(source.dtype)) {
    const DType wide = computed_as(table.dtype);
    elementwise(device, multiply, wide, {source, std::exchange(options.alpha, 1)},
                scaled.emplace(device, wide, source.sizes).view());
  }
  scatter(device, table.as_real(), with_parts(selection, table),
          (scaled ? scaled->view() : source).as_real(), options);
}

}  // namespace

Scalar identity_of(Combine combine, DType dtype) {
  if (combine != Combine::kMaximum && combine != Combine::kMinimum) {
    return combine == Combine::kProduct ? 1 : 0;
  }
  const bool is_lowest = combine == Combine::kMaximum;
  if (is_float(dtype)) return (is_lowest ? -1 : 1) * std::numeric_limits<double>::infinity();
  if (dtype == DType::kUInt32 || dtype == DType::kUInt64) return is_lowest ? 0 : -1;
  const int64_t highest = std::numeric_limits<int64_t>::max() >> (64 - 8 * bytes_of(dtype));
  return is_lowest ? -highest - 1 : highest;
}

void gather(Device& device, const View& table, const Selection& selection, const View& out) {
  if (table.dtype == DType::kComplex128) {
    return gather(device, table.as_real(), with_parts(selection, table), out.as_real());
  }
  if (out.count() > 0) copy_selection(device, table, selection, out, CopyDirection::kFromTable);
}

void scatter(Device& device, const View& table, const Selection& selection, const View& source,
             const ScatterOptions& options) {
  if (selection.sizes.product() == 0) return;
  if (table.dtype == DType::kComplex128 && options.combine == Combine::kReplace) {
    // No store is this wide, so only an order keeps an element's parts from different sources.
    return scatter(device, table.as_real(), with_parts(selection, table), source.as_real(),
                   {.is_ordered = source.count() > 1});
  }
  if (is_complex(table.dtype)) {
    if (options.combine == Combine::kSum || options.combine == Combine::kMean) {
      return add_parts(device, table, selection, source, options);
    }
    if (options.combine == Combine::kMaximum || options.combine == Combine::kMinimum) {
      fail<Unsupported>("complex numbers have no order");
    }
  }
  const View dense = source.broadcast_to(selection.sizes);
  if (options.combine == Combine::kReplace) {
    // Copies of one element need no order.
    if (!options.is_ordered || source.count() == 1) {
      return copy_selection(device, table, selection, dense, CopyDirection::kToTable);
    }
    return scatter_sorted(device, table.as_bits(), selection, dense.as_bits(), options.combine, 1);
  }
  device.require(table.dtype);
  // A table of 8 or 16 bits is reduced in a 32-bit copy, which has atomics and is rounded once.
  std::optional<Scratch> widened;
  if (computed_as(table.dtype) != table.dtype) {
    copy(device, table, widened.emplace(device, computed_as(table.dtype), table.sizes).view());
  }
  const View& wide = widened ? widened->view() : table;
  accumulate(device, wide, selection, dense, options);
  if (options.combine == Combine::kMean) {
    divide_by_counts(device, wide, selection, options.includes_table, table);
  } else if (widened) {
    copy(device, wide, table);
  }
}

void scatter(Device& device, const View& table, const Selection& selection, Scalar value,
             const ScatterOptions& options) {
  const Scratch source(device, table.dtype, {});
  fill(device, source.view(), value);
  scatter(device, table, selection, source.view(), options);
}

}  // namespace pumice::ops
