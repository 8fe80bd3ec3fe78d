#include "ops/image/upsample/upsample.h"

#include <limits>

#include "gpu/base/arithmetic.h"
#include "ops/core/separable_filter/separable.h"
#include "ops/image/upsample/antialias_and_uint8.h"
#include "ops/image/upsample/geometry.h"

namespace pumice::ops {
namespace {

using namespace separable;

// A thread computes a strip of output rows. A taller strip reuses more input rows and set-up; a
// shorter one makes more threads.
constexpr int64_t kMaxStripRows = 4;
constexpr int64_t kMinStripRows = 2;
constexpr int64_t kThreadsPerComputeUnit = 1024;

constexpr int64_t kUnvectorizedTileWidth = 4;
constexpr int64_t kMaxCubicTileWidth = 4;  // each element takes 12 registers

// Returns five dimensions, width first. For 1-D input, the channels or the batch stand in for rows.
View as_volumes(const View& view) {
  if (view.rank() > 3) return width_first(view);
  return width_first((view.sizes[0] > view.sizes[1] ? view.transposed(0, 1) : view).unsqueezed(1));
}

// How an output row is divided among threads. upsample.comp explains the terms.
struct RowPlan {
  int64_t channels = 1;
  int64_t length = 0;
  int64_t tile_width = kUnvectorizedTileWidth;
  int64_t factor = 1;
  bool stores_vectors = false;
  bool loads_vectors = false;
};

bool rows_are_whole_vectors(View view, bool is_channels_last, int64_t length) {
  if (!is_channels_last) return view.has_whole_vectors(kX, length);
  if (view.strides[kX] != view.sizes[kChannel]) return false;
  view.sizes[kChannel] *= view.sizes[kX];
  view.sizes[kX] = 1;
  return view.has_whole_vectors(kChannel, length);
}

// The upsampling factor, if it is an integer that divides the tile's width, and otherwise 1.
int64_t integer_factor(const ResizedAxis& axis, int64_t from, int64_t to, int64_t tile_width) {
  const int64_t factor = to / from;
  const bool is_whole = to % from == 0 && axis.scale * static_cast<double>(factor) == 1;
  return is_whole && tile_width % factor == 0 && to < kMaxExactSize ? factor : 1;
}

RowPlan plan_rows(const View& src, const ResizedAxis& along_x, const View& dst) {
  RowPlan plan;
  const bool is_channels_last = dst.sizes[kChannel] > 1 && dst.strides[kChannel] < dst.strides[kX];
  if (is_channels_last) plan.channels = dst.sizes[kChannel];
  plan.length = dst.sizes[kX] * plan.channels;

  int64_t vector_width = max_vector_width(dst.dtype);
  if (along_x.taps == taps_of(Filter::kCubic))
    vector_width = std::min(vector_width, kMaxCubicTileWidth);
  if (!rows_are_whole_vectors(dst, is_channels_last, vector_width)) return plan;
  plan.loads_vectors = is_channels_last && src.has_whole_vectors(kChannel, vector_width);
  // When downsampling, coalescing the loads matters more than vectorizing the stores.
  if (along_x.scale > 1 && !plan.loads_vectors) return plan;
  plan.stores_vectors = true;
  plan.tile_width = vector_width;
  if (!is_channels_last)
    plan.factor = integer_factor(along_x, src.sizes[kX], dst.sizes[kX], vector_width);
  return plan;
}

int64_t strip_rows_for(const Device& device, int64_t threads_of_one_row) {
  const int64_t units = device.capabilities().compute_units;
  return std::clamp(threads_of_one_row / (units * kThreadsPerComputeUnit), kMinStripRows,
                    kMaxStripRows);
}

}  // namespace

void upsample(Device& device, const View& input, const Resizing& resizing, const View& out) {
  const bool interpolates = resizing.filter != Filter::kNearest;
  const bool interpolates_uint8 = interpolates && input.dtype == DType::kUInt8 && input.rank() == 4;
  if (interpolates && !interpolates_uint8 && !is_float(input.dtype)) {
    fail<Unsupported>("this resize has no kernel for ", name_of(input.dtype));
  }
  if (out.count() == 0) return;
  expect(is_resized(input, out, input.rank() - 2), "a resize's result does not match its input");
  if (resizing.antialias || interpolates_uint8)
    return upsample_antialias_or_uint8(device, input, resizing, out);
  if (std::ranges::max(out.sizes) > std::numeric_limits<int32_t>::max()) {
    fail<Unsupported>("a resized dimension is too long");
  }

  const auto [axes, centre, coordinate_type] = resize_geometry(input, resizing, out.sizes);
  const DType moved_as = interpolates ? input.dtype : bits_of(input.dtype);
  const View src = as_volumes(input.as(moved_as));
  const View dst = as_volumes(out.as(moved_as));
  const RowPlan plan = plan_rows(src, axes[kX], dst);

  Dims loops = {divide_up(plan.length, plan.tile_width), dst.sizes[kY], dst.sizes[kZ],
                dst.sizes[kChannel] / plan.channels, dst.sizes[kBatch]};
  const int64_t strip_rows = strip_rows_for(device, loops.product());
  loops[kY] = divide_up(dst.sizes[kY], strip_rows);

  Launch launch(device, "ops/image/upsample/upsample.comp");
  launch.compute_in(coordinate_type)
      .define_list("AXIS_TAPS", Dims{axes[kX].taps, axes[kY].taps, axes[kZ].taps})
      .define("TILE_WIDTH", plan.tile_width)
      .define("FACTOR", plan.factor)
      .define("CHANNELS_LAST", plan.channels > 1)
      .define("STORES_VECTORS", plan.stores_vectors)
      .define("LOADS_VECTORS", plan.loads_vectors)
      .read("src", src)
      .write("dst", dst)
      .allow_fusion()
      .set_value("scale_x", axes[kX].scale)
      .set_value("scale_y", axes[kY].scale)
      .set_value("scale_z", axes[kZ].scale)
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
