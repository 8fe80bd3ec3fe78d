#include "ops/image/upsample/upsample.h"

#include <limits>

#include "gpu/base/arithmetic.h"
#include "ops/core/separable/separable.h"
#include "ops/image/upsample/antialias_and_uint8.h"
#include "ops/image/upsample/geometry.h"

namespace pumice::ops {
namespace {

using namespace separable;

// A taller strip shares more input rows and more set-up; a shorter one makes more threads.
constexpr int64_t kMaxStripRows = 4;
constexpr int64_t kMinStripRows = 2;
constexpr int64_t kThreadsPerComputeUnit = 1024;

constexpr int64_t kSpreadLanes = 4;
constexpr int64_t kMaxCubicLanes = 4;  // each holds 12 registers

// Five dimensions, width first. A signal's channels, or its batch, stand in for rows.
View as_volumes(const View& view) {
  if (view.rank() > 3) return width_first(view);
  return width_first((view.sizes[0] > view.sizes[1] ? view.transposed(0, 1) : view).unsqueezed(1));
}

// How threads share an output row. upsample.comp explains the terms.
struct RowPlan {
  int64_t channels = 1;
  int64_t length = 0;
  int64_t lanes = kSpreadLanes;
  int64_t factor = 1;
  bool stores_runs = false;
  bool loads_runs = false;
};

bool rows_are_whole_runs(View view, bool is_interleaved, int64_t length) {
  if (!is_interleaved) return view.has_whole_vectors(kX, length);
  if (view.strides[kX] != view.sizes[kChannel]) return false;
  view.sizes[kChannel] *= view.sizes[kX];
  view.sizes[kX] = 1;
  return view.has_whole_vectors(kChannel, length);
}

// The whole number of lanes that each input pixel becomes, or 1.
int64_t whole_factor(const ResizedAxis& axis, int64_t from, int64_t to, int64_t lanes) {
  const int64_t factor = to / from;
  const bool is_whole = to % from == 0 && axis.step * static_cast<double>(factor) == 1;
  return is_whole && lanes % factor == 0 && to < kExactWidth ? factor : 1;
}

RowPlan plan_rows(const View& src, const ResizedAxis& along_x, const View& dst) {
  RowPlan plan;
  const bool is_interleaved = dst.sizes[kChannel] > 1 && dst.strides[kChannel] < dst.strides[kX];
  if (is_interleaved) plan.channels = dst.sizes[kChannel];
  plan.length = dst.sizes[kX] * plan.channels;

  int64_t run = max_vector_width(dst.dtype);
  if (along_x.taps == taps_of(Filter::kCubic)) run = std::min(run, kMaxCubicLanes);
  if (!rows_are_whole_runs(dst, is_interleaved, run)) return plan;
  plan.loads_runs = is_interleaved && src.has_whole_vectors(kChannel, run);
  // When shrinking, it is the loads that neighbouring threads must keep close together.
  if (along_x.step > 1 && !plan.loads_runs) return plan;
  plan.stores_runs = true;
  plan.lanes = run;
  if (!is_interleaved) plan.factor = whole_factor(along_x, src.sizes[kX], dst.sizes[kX], run);
  return plan;
}

int64_t strip_rows_for(const Device& device, int64_t threads_of_one_row) {
  const int64_t units = device.capabilities().compute_units;
  return std::clamp(threads_of_one_row / (units * kThreadsPerComputeUnit), kMinStripRows,
                    kMaxStripRows);
}

}  // namespace

void upsample(Device& device, const View& input, const Resizing& resizing, const View& out) {
  const bool blends = resizing.filter != Filter::kNearest;
  const bool blends_bytes = blends && input.dtype == DType::kUInt8 && input.rank() == 4;
  if (blends && !blends_bytes && !is_float(input.dtype)) {
    fail<Unsupported>("this resize has no kernel for ", name_of(input.dtype));
  }
  if (out.count() == 0) return;
  expect(is_resized(input, out, input.rank() - 2), "a resize's result does not match its input");
  if (resizing.antialias || blends_bytes) return resize_by_tables(device, input, resizing, out);
  if (std::ranges::max(out.sizes) > std::numeric_limits<int32_t>::max()) {
    fail<Unsupported>("a resized dimension is too long");
  }

  const auto [axes, centre, coordinate_type] = resize_geometry(input, resizing, out.sizes);
  const DType moved_as = blends ? input.dtype : bits_of(input.dtype);
  const View src = as_volumes(input.as(moved_as));
  const View dst = as_volumes(out.as(moved_as));
  const RowPlan plan = plan_rows(src, axes[kX], dst);

  Dims loops = {divide_up(plan.length, plan.lanes), dst.sizes[kY], dst.sizes[kZ],
                dst.sizes[kChannel] / plan.channels, dst.sizes[kBatch]};
  const int64_t strip_rows = strip_rows_for(device, loops.product());
  loops[kY] = divide_up(dst.sizes[kY], strip_rows);

  Launch launch(device, "ops/image/upsample/upsample.comp");
  launch.compute_in(coordinate_type)
      .define_list("AXIS_TAPS", Dims{axes[kX].taps, axes[kY].taps, axes[kZ].taps})
      .define("LANES", plan.lanes)
      .define("FACTOR", plan.factor)
      .define("INTERLEAVED", plan.channels > 1)
      .define("STORES_RUNS", plan.stores_runs)
      .define("LOADS_RUNS", plan.loads_runs)
      .read("src", src)
      .write("dst", dst)
      .allow_fusion()
      .set_value("step_x", axes[kX].step)
      .set_value("step_y", axes[kY].step)
      .set_value("step_z", axes[kZ].step)
      .set_value("centre", centre)
      .set_ints("src_sizes", Dims{src.sizes[kX], src.sizes[kY], src.sizes[kZ]})
      .set_indices("src_strides", src.strides)
      .set_indices("dst_strides", dst.strides)
      .set_divisors("loops", loops)
      .set_index("row_length", plan.length)
      .set_int("dst_height", dst.sizes[kY])
      .set_int("strip_rows", strip_rows);
  if (plan.channels > 1) launch.set_divisor("channels", plan.channels);
  launch.run_threads(loops.product());
}

}  // namespace pumice::ops
