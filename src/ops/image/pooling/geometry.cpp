#include "ops/image/pooling/geometry.h"

#include <numeric>

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

constexpr int kMinAxes = 3;

struct AxisWindow {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  bool operator==(const AxisWindow&) const = default;
};

AxisWindow window_along(const Windows& windows, int dim, int64_t inputs, int64_t outputs) {
  if (!windows.is_adaptive) {
    return {windows.sizes[dim], windows.strides[dim], windows.padding[dim], windows.dilations[dim]};
  }
  // Adaptive windows vary in size, and this is the largest: one may start as much as (outputs -
  // gcd) / outputs of the way through an element.
  return {.size = divide_up(inputs + outputs - std::gcd(inputs, outputs), outputs)};
}

View without_dimensions(const View& view) { return {view.data, view.dtype, {}, {}}; }

int64_t aligned_vector_width(const View& view, int64_t limit) {
  int64_t width = std::min(limit, max_vector_width(view.dtype));
  while (width > 1 && (view.sizes[0] % width != 0 || !view.has_aligned_vectors(0, width)))
    width /= 2;
  return width;
}

// Turns the dimensions of the caller's views into axes, innermost first.
class AxisBuilder {
 public:
  AxisBuilder(PoolGeometry& geometry, const View& in, const View& out, const View* indices)
      : geometry_(geometry),
        from_{&in, &out, indices},
        to_{&geometry.src, &geometry.dst, indices != nullptr ? &*geometry.indices : nullptr},
        view_count_(indices != nullptr ? 3 : 2) {}

  void add_spatial(int dim, const AxisWindow& window, int64_t position_step) {
    const bool is_pooled = window != AxisWindow() || from_[0]->sizes[dim] != from_[1]->sizes[dim];
    if (!is_pooled && from_[0]->sizes[dim] == 1) return;
    for (int i = 0; i < view_count_; ++i) extend(i, from_[i]->sizes[dim], from_[i]->strides[dim]);
    add_window(window, is_pooled, position_step);
  }

  void add_batch(int dim) {
    if (from_[0]->sizes[dim] == 1) return;
    if (!continues_last_axis(dim)) return add_spatial(dim, {}, 0);
    for (int i = 0; i < view_count_; ++i) to_[i]->sizes.back() *= from_[i]->sizes[dim];
  }

  void add_filler() {
    for (int i = 0; i < view_count_; ++i) extend(i, 1, 0);
    add_window({}, false, 0);
  }

 private:
  void extend(int view, int64_t size, int64_t stride) {
    to_[view]->sizes.push_back(size);
    to_[view]->strides.push_back(stride);
  }

  void add_window(const AxisWindow& window, bool is_pooled, int64_t position_step) {
    Windows& windows = geometry_.windows;
    ++windows.rank;
    windows.sizes.push_back(window.size);
    windows.strides.push_back(window.stride);
    windows.padding.push_back(window.padding);
    windows.dilations.push_back(window.dilation);
    geometry_.is_pooled.push_back(is_pooled);
    geometry_.position_steps.push_back(position_step);
  }

  bool continues_last_axis(int dim) const {
    if (geometry_.axes() == 0 || geometry_.position_steps.back() != 0) return false;
    for (int i = 0; i < view_count_; ++i) {
      if (from_[i]->strides[dim] != to_[i]->strides.back() * to_[i]->sizes.back()) return false;
    }
    return true;
  }

  PoolGeometry& geometry_;
  std::array<const View*, 3> from_;
  std::array<View*, 3> to_;
  int view_count_;
};

// The largest integer that a shader computes, other than an offset in a view.
int64_t max_intermediate(const PoolGeometry& geometry) {
  const Windows& windows = geometry.windows;
  int64_t largest = 0;
  for (int axis = 0; axis < geometry.axes(); ++axis) {
    if (geometry.position_steps[axis] == 0) continue;
    const int64_t inputs = geometry.src.sizes[axis];
    const int64_t outputs = geometry.dst.sizes[axis];
    const int64_t last_end =
        windows.is_adaptive
            ? (inputs + 1) * outputs
            : outputs * windows.strides[axis] + windows.sizes[axis] * windows.dilations[axis];
    largest = std::max({largest, last_end, inputs * geometry.position_steps[axis]});
  }
  return largest;
}

bool is_ordinary_integer(DType dtype) {
  return dtype == DType::kUInt8 || dtype == DType::kInt8 || dtype == DType::kInt16 ||
         dtype == DType::kInt32 || dtype == DType::kInt64;
}

void check_windows(const View& in, const Windows& windows, const View& out,
                   const std::optional<View>& indices) {
  expect(is_resized(in, out, windows.rank), "pooling's result does not match its input");
  expect(!indices || (indices->sizes == out.sizes && indices->dtype == DType::kInt64),
         "pooling's indices do not match its result");
  for (int axis = 0; !windows.is_adaptive && axis < windows.rank; ++axis) {
    const int dim = in.rank() - windows.rank + axis;
    const int64_t extent = windows.dilations[axis] * (windows.sizes[axis] - 1) + 1;
    const int64_t last_start = (out.sizes[dim] - 1) * windows.strides[axis] - windows.padding[axis];
    expect(2 * windows.padding[axis] <= extent && last_start < in.sizes[dim],
           "pooling's windows do not match its sizes");
  }
}

}  // namespace

void require_poolable(DType dtype, const Windows& windows, const PoolKind& averaging) {
  if (is_float(dtype) && bytes_of(dtype) > 1) return;
  const bool is_allowed_integer = averaging ? dtype == DType::kInt64 : is_ordinary_integer(dtype);
  if (is_allowed_integer && !windows.is_adaptive) return;
  fail<Unsupported>("this pooling has no kernel for ", name_of(dtype));
}

PoolGeometry::PoolGeometry(const View& in, const Windows& spatial, const View& out,
                           const std::optional<View>& out_indices)
    : src(without_dimensions(in)), dst(without_dimensions(out)) {
  check_windows(in, spatial, out, out_indices);
  if (out_indices) indices = without_dimensions(*out_indices);
  windows.is_adaptive = spatial.is_adaptive;
  AxisBuilder builder(*this, in, out, out_indices ? &*out_indices : nullptr);

  const int first_spatial = in.rank() - spatial.rank;
  int batch_dim = first_spatial - 1;
  if (batch_dim >= 0 && in.strides[batch_dim] == 1) builder.add_batch(batch_dim--);
  int64_t position_step = 1;
  for (int dim = in.rank() - 1; dim >= first_spatial; --dim) {
    builder.add_spatial(dim,
                        window_along(spatial, dim - first_spatial, in.sizes[dim], out.sizes[dim]),
                        position_step);
    position_step *= in.sizes[dim];
  }
  for (; batch_dim >= 0; --batch_dim) builder.add_batch(batch_dim);
  while (axes() < kMinAxes) builder.add_filler();
}

int64_t PoolGeometry::src_vector_width(int64_t limit) const {
  return aligned_vector_width(src, limit);
}

int64_t PoolGeometry::dst_vector_width(int64_t limit) const {
  const int64_t width = aligned_vector_width(dst, limit);
  if (!indices) return width;
  // A wider vector of indices is split into several accesses, and needs no more alignment than one.
  const int64_t index_width = aligned_vector_width(*indices, width);
  return index_width == max_vector_width(indices->dtype) ? width : index_width;
}

void PoolGeometry::bind(Launch& launch, const PoolKind& averaging) const {
  launch.compute_in(src.dtype)
      .define("IS_MAX", !averaging)
      .define("AXES", axes())
      .define("ADAPTIVE", windows.is_adaptive)
      .define("HAS_INDICES", indices.has_value())
      .define_list("POOLED_AXES", is_pooled);
  if (averaging) {
    launch.define("HAS_DIVISOR", averaging->divisor.has_value());
    if (averaging->divisor) {
      launch.set_value("divisor", *averaging->divisor);
    } else {
      launch.define("COUNT_INCLUDE_PAD", averaging->count_include_pad);
    }
  }
  if (indices) {
    launch.set_indices("indices_strides", indices->strides)
        .define("INNER_POSITION_STEP", position_steps[0])
        .set_indices("position_steps", position_steps);
  }
  // No shader reads `max_intermediate`: it is there to make index_t wide enough.
  launch.set_indices("src_sizes", src.sizes)
      .set_indices("src_strides", src.strides)
      .set_indices("dst_strides", dst.strides)
      .set_index("max_intermediate", max_intermediate(*this))
      .arithmetic(dst.count() * windows.sizes.product());
}

void PoolGeometry::define_windows(Launch& launch) const {
  launch.define_list("CONSTANT_WINDOWS", windows.sizes)
      .define_list("CONSTANT_STRIDES", windows.strides)
      .define_list("CONSTANT_PADDING", windows.padding)
      .define_list("CONSTANT_DILATIONS", windows.dilations);
}

void PoolGeometry::set_windows(Launch& launch) const {
  if (windows.is_adaptive) {
    launch.set_divisors("dst_sizes", dst.sizes);
    return;
  }
  launch.set_indices("windows", windows.sizes)
      .set_indices("strides", windows.strides)
      .set_indices("padding", windows.padding)
      .set_indices("dilations", windows.dilations);
}

}  // namespace pumice::ops
