// The gradient of a resize. It gathers, so each element is written once and sums have one order.
#include "gpu/base/arithmetic.h"
#include "ops/core/separable/separable.h"
#include "ops/image/upsample/antialias_and_uint8.h"
#include "ops/image/upsample/geometry.h"

namespace pumice::ops {
namespace {

using namespace separable;

constexpr int64_t kDoublingRows = 4;
constexpr int64_t kNearestInFlight = 2;
constexpr int64_t kBlendedInFlight = 4;

// Beyond this, threads are too few and too long, and the axes are taken one at a time.
constexpr int64_t kMaxTapsInOnePass = 128;

// All views here are width first: `src` is the output's gradient, and `dst` the input's.
bool is_copied(const ResizeGeometry& geometry, const View& src, const View& dst, int axis) {
  const ResizedAxis& along = geometry.axes[axis];
  return along.taps == 1 && along.step == 1 && src.sizes[axis] == dst.sizes[axis];
}

bool is_doubled(const ResizeGeometry& geometry, const View& src, const View& dst, int axis) {
  const ResizedAxis& along = geometry.axes[axis];
  const bool has_even_weights = along.taps == taps_of(Filter::kNearest) ||
                                (along.taps == taps_of(Filter::kLinear) && geometry.centre != 0);
  return has_even_weights && along.step == 0.5 && src.sizes[axis] == 2 * dst.sizes[axis] &&
         src.sizes[axis] < kExactWidth;
}

// Returns whether this is a doubling, in a layout that suits its kernel.
bool try_doubling(Device& device, const ResizeGeometry& geometry, const View& src,
                  const View& dst) {
  const bool doubles_depth = is_doubled(geometry, src, dst, kZ);
  if (!is_doubled(geometry, src, dst, kX) || !is_doubled(geometry, src, dst, kY) ||
      !(doubles_depth || is_copied(geometry, src, dst, kZ))) {
    return false;
  }
  const int64_t run = max_vector_width(src.dtype);
  const bool is_interleaved = src.has_whole_vectors(kChannel, run);
  const int lane_dim = is_interleaved ? kChannel : kX;
  const int64_t lanes = is_interleaved ? run : run / 2;
  if (!src.has_whole_vectors(lane_dim, run) || !dst.has_whole_vectors(lane_dim, lanes))
    return false;

  Dims loops = dst.sizes;
  loops[lane_dim] /= lanes;
  loops[kY] = divide_up(loops[kY], kDoublingRows);
  if (is_interleaved) std::rotate(loops.begin(), &loops[kChannel], &loops[kBatch]);
  Launch(device, "ops/image/upsample/upsample_2x_backward.comp")
      .label("doubling_gradient")
      .compute_in(dst.dtype)
      .define("BLENDS", geometry.axes[kX].taps > 1)
      .define("DOUBLES_DEPTH", doubles_depth)
      .define("INTERLEAVED", is_interleaved)
      .define("LANES", lanes)
      .define("ROWS", kDoublingRows)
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
  Work work{.taps_in_flight = geometry.axes[kX].taps == 1 ? kNearestInFlight : kBlendedInFlight};
  for (const int axis : {kX, kY, kZ}) {
    work.is_mapped[axis] = !is_copied(geometry, src, dst, axis);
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
      .set_value("step_x", axes[kX].step)
      .set_value("step_y", axes[kY].step)
      .set_value("step_z", axes[kZ].step)
      .set_value("centre", geometry.centre);
  run(launch, src, dst, work_of(geometry, src, dst));
}

// The outermost axis goes first, because neighbouring threads then read neighbouring elements.
void gather_in_passes(Device& device, ResizeGeometry geometry, const View& src, const View& dst) {
  const Work work = work_of(geometry, src, dst);
  if (work.taps_per_output <= kMaxTapsInOnePass || std::ranges::count(work.is_mapped, true) < 2) {
    return gather(device, geometry, src, dst);
  }
  const int axis = work.is_mapped[kZ] ? kZ : kY;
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

void upsample_gradient(Device& device, const View& grad_out, const Resizing& resizing,
                       const View& grad_in) {
  if (!is_float(grad_in.dtype)) {
    fail<Unsupported>("resizing has no gradient for ", name_of(grad_in.dtype));
  }
  if (grad_in.count() == 0) return;
  expect(is_resized(grad_in, grad_out, grad_in.rank() - 2), "a resize's gradients do not match");
  if (resizing.antialias) return resize_gradient_by_tables(device, grad_out, resizing, grad_in);
  const ResizeGeometry geometry = gradient_geometry(grad_in, resizing, grad_out.sizes);
  const View src = width_first(grad_out);
  const View dst = width_first(grad_in);
  if (!try_doubling(device, geometry, src, dst)) gather_in_passes(device, geometry, src, dst);
}

}  // namespace pumice::ops
