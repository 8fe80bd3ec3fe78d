// The backward pass of upsampling. Its kernels gather, so they need no atomics and are
// deterministic.
#include "gpu/base/arithmetic.h"
#include "ops/core/separable_filter/separable.h"
#include "ops/image/upsample/antialias_and_uint8.h"
#include "ops/image/upsample/geometry.h"

namespace pumice::ops {
namespace {

using namespace separable;

constexpr int64_t kRowsPerThread2x = 4;
constexpr int64_t kNearestTapsInFlight = 2;
constexpr int64_t kInterpolatedTapsInFlight = 4;

// With more taps for each pixel than this, threads would be too few and too slow, so each axis gets
// a pass of its own.
constexpr int64_t kMaxTapsInOnePass = 128;

// All views here are width first: `src` is the output's gradient, and `dst` the input's.
bool is_copied(const ResizeGeometry& geometry, const View& src, const View& dst, int axis) {
  const ResizedAxis& along = geometry.axes[axis];
  return along.taps == 1 && along.scale == 1 && src.sizes[axis] == dst.sizes[axis];
}

bool is_2x(const ResizeGeometry& geometry, const View& src, const View& dst, int axis) {
  const ResizedAxis& along = geometry.axes[axis];
  const bool has_even_weights = along.taps == taps_of(Filter::kNearest) ||
                                (along.taps == taps_of(Filter::kLinear) && geometry.centre != 0);
  return has_even_weights && along.scale == 0.5 && src.sizes[axis] == 2 * dst.sizes[axis] &&
         src.sizes[axis] < kMaxExactSize;
}

// Runs the fast path for 2x upsampling. Returns false if the scale or the layout does not suit it.
bool try_2x_backward(Device& device, const ResizeGeometry& geometry, const View& src,
                     const View& dst) {
  const bool scales_depth = is_2x(geometry, src, dst, kZ);
  if (!is_2x(geometry, src, dst, kX) || !is_2x(geometry, src, dst, kY) ||
      !(scales_depth || is_copied(geometry, src, dst, kZ))) {
    return false;
  }
  const int64_t load_width = max_vector_width(src.dtype);
  const bool is_channels_last = src.has_whole_vectors(kChannel, load_width);
  const int vector_dim = is_channels_last ? kChannel : kX;
  const int64_t store_width = is_channels_last ? load_width : load_width / 2;
  if (!src.has_whole_vectors(vector_dim, load_width) ||
      !dst.has_whole_vectors(vector_dim, store_width))
    return false;

  Dims loops = dst.sizes;
  loops[vector_dim] /= store_width;
  loops[kY] = divide_up(loops[kY], kRowsPerThread2x);
  if (is_channels_last) std::rotate(loops.begin(), &loops[kChannel], &loops[kBatch]);
  Launch(device, "ops/image/upsample/upsample_2x_backward.comp")
      .label("doubling_gradient")
      .compute_in(dst.dtype)
      .define("IS_LINEAR", geometry.axes[kX].taps > 1)
      .define("SCALES_DEPTH", scales_depth)
      .define("CHANNELS_LAST", is_channels_last)
      .define("VECTOR_WIDTH", store_width)
      .define("ROWS", kRowsPerThread2x)
      .read("src", src)
      .write("dst", dst)
      .set_indices("dst_sizes", std::span(dst.sizes.begin(), kChannel))
      .set_indices("src_strides", src.strides)
      .set_indices("dst_strides", dst.strides)
      .set_divisors("loops", loops)
      .run_threads(loops.product());
  return true;
}

Work work_of(const ResizeGeometry& geometry, const View& src, const View& dst) {
  Work work{.taps_in_flight =
                geometry.axes[kX].taps == 1 ? kNearestTapsInFlight : kInterpolatedTapsInFlight};
  for (const int axis : {kX, kY, kZ}) {
    work.is_filtered[axis] = !is_copied(geometry, src, dst, axis);
    work.taps_per_output *= divide_up(src.sizes[axis] * geometry.axes[axis].taps, dst.sizes[axis]);
  }
  return work;
}

void gather(Device& device, const ResizeGeometry& geometry, const View& src, const View& dst) {
  const auto& axes = geometry.axes;
  Launch launch(device, "ops/image/upsample/upsample_backward.comp");
  launch.label("upsample_gradient")
      .compute_in(dst.dtype)
      .define_list("AXIS_TAPS", Dims{axes[kX].taps, axes[kY].taps, axes[kZ].taps})
      .set_value("scale_x", axes[kX].scale)
      .set_value("scale_y", axes[kY].scale)
      .set_value("scale_z", axes[kZ].scale)
      .set_value("centre", geometry.centre);
  run(launch, src, dst, work_of(geometry, src, dst));
}

// The outermost axis goes first, because neighbouring threads then read neighbouring elements.
void gather_in_passes(Device& device, ResizeGeometry geometry, const View& src, const View& dst) {
  const Work work = work_of(geometry, src, dst);
  if (work.taps_per_output <= kMaxTapsInOnePass || std::ranges::count(work.is_filtered, true) < 2) {
    return gather(device, geometry, src, dst);
  }
  const int axis = work.is_filtered[kZ] ? kZ : kY;
  Dims sizes = src.sizes;
  sizes[axis] = dst.sizes[axis];
  const Scratch scratch(device, computed_as(dst.dtype), sizes);
  const View partial = laid_out_like(src, scratch);
  ResizeGeometry first_pass = geometry;
  first_pass.axes = {};
  std::swap(first_pass.axes[axis], geometry.axes[axis]);
  gather(device, first_pass, src, partial);
  gather_in_passes(device, geometry, partial, dst);
}

}  // namespace

void upsample_backward(Device& device, const View& grad_out, const Resizing& resizing,
                       const View& grad_in) {
  if (!is_float(grad_in.dtype)) {
    fail<Unsupported>("resizing has no gradient for ", name_of(grad_in.dtype));
  }
  if (grad_in.count() == 0) return;
  expect(is_resized(grad_in, grad_out, grad_in.rank() - 2), "a resize's gradients do not match");
  if (resizing.antialias) return upsample_antialias_backward(device, grad_out, resizing, grad_in);
  const ResizeGeometry geometry = backward_geometry(grad_in, resizing, grad_out.sizes);
  const View src = width_first(grad_out);
  const View dst = width_first(grad_in);
  if (!try_2x_backward(device, geometry, src, dst)) gather_in_passes(device, geometry, src, dst);
}

}  // namespace pumice::ops
