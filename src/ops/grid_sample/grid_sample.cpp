#include "ops/grid_sample/grid_sample.h"

#include <bit>

#include "gpu/arithmetic.h"
#include "ops/core/loop_nest.h"

namespace pumice::ops {
namespace {

constexpr int kChannelDim = 1;

// The base-2 logarithms of a brick's sides, x first, where the grid is large enough.
constexpr std::array<int64_t, 3> kBrickBits = {5, 2, 1};

// With fewer bricks than this, the channels are divided among workgroups too.
constexpr int64_t kGroupsPerComputeUnit = 8;

// Loading several channels at once repays a copy that interleaves them, if there are this many
// taps for each byte of the input. Trilinear warping of a 16-bit volume has 4.
constexpr int64_t kTapsPerByteToInterleave = 3;

// (batch, runs of channels, spatial dimensions, channels of a run).
View in_channel_runs(const View& input, int64_t run) {
  View view = input;
  view.sizes.push_back(run);
  view.strides.push_back(input.strides[kChannelDim]);
  view.sizes[kChannelDim] /= run;
  view.strides[kChannelDim] *= run;
  return view;
}

// Copies channel runs to a contiguous view.
void interleave(Device& device, const View& from, const View& to) {
  const int last = from.rank() - 1;
  const View pixels = from.selected(last, 0);
  const LoopNest nest({&pixels, 1}, LoopNest::Order::kLogical);
  Launch(device, "ops/grid_sample/interleave.comp")
      .define("RUN", from.sizes[last])
      .read("src", from.as(bits_of(from.dtype)))
      .write("dst", to.as(bits_of(to.dtype)))
      .set_divisors("sizes", nest.sizes())
      .set_indices("src_strides", nest.strides(0))
      .set_index("channel_stride", from.strides[last])
      .set_index("count", nest.count())
      .run_threads(nest.count());
}

// From (batch, channels, spatial dimensions) to the shader's order: x first, batch, channels.
Dims in_shader_order(const Dims& dims, int axes) {
  Dims ordered;
  for (int axis = 0; axis < axes; ++axis) ordered.push_back(dims[kChannelDim + axes - axis]);
  ordered.push_back(dims[0]);
  ordered.push_back(dims[kChannelDim]);
  return ordered;
}

// The threads that a short side leaves over go to the other sides, and last to the batch.
Dims brick_bits_for(const Dims& points, int64_t threads) {
  Dims bits = Dims::filled(points.size(), 0);
  int64_t spare = std::countr_zero(static_cast<uint64_t>(threads));
  const auto grow = [&](int dim, int64_t most) {
    const int64_t useful = std::bit_width(static_cast<uint64_t>(points[dim] - 1));
    const int64_t added = std::min({most, spare, useful - bits[dim]});
    bits[dim] += added;
    spare -= added;
  };
  const int axes = points.size() - 1;
  for (int axis = 0; axis < axes; ++axis) grow(axis, kBrickBits[axis]);
  for (int axis = axes - 1; axis >= 0; --axis) grow(axis, spare);
  bits.back() = spare;
  return bits;
}

int64_t taps_per_output(Filter filter, int axes) {
  return Dims::filled(axes, taps_of(filter)).product();
}

// `src` is in channel runs, each of which is one aligned access.
void sample(Device& device, const View& src, const View& grid, const GridSampling& sampling,
            const View& out) {
  const int axes = out.rank() - 2;
  Launch launch(device, "ops/grid_sample/grid_sample.comp");
  launch.threads(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(launch.threads()))));

  Dims points = in_shader_order(out.sizes, axes);
  points.erase(axes + 1);
  const Dims brick_bits = brick_bits_for(points, launch.threads());
  Dims bricks;
  for (int dim = 0; dim <= axes; ++dim) {
    bricks.push_back(divide_up(points[dim], int64_t{1} << brick_bits[dim]));
  }
  const int64_t runs = src.sizes[kChannelDim];
  const int64_t wanted_groups = device.capabilities().compute_units * kGroupsPerComputeUnit;
  const int64_t runs_in_slice = divide_up(runs, divide_up(wanted_groups, bricks.product()));
  bricks.push_back(divide_up(runs, runs_in_slice));

  Dims grid_strides = grid.strides;
  grid_strides.insert(kChannelDim, grid.strides.back());
  const Dims src_sizes = in_shader_order(src.sizes, axes);

  launch.compute_in(out.dtype)
      .define("AXES", axes)
      .define("TAPS", taps_of(sampling.filter))
      .define("PADDING", static_cast<int64_t>(sampling.padding))
      .define("RUN", src.sizes.back())
      .read("src", src)
      .read("grid", grid)
      .write("dst", out)
      .set_int("align_corners", sampling.align_corners)
      .set_ints("src_sizes", std::span(src_sizes.begin(), axes))
      .set_indices("src_strides", in_shader_order(src.strides, axes))
      .set_indices("grid_strides", in_shader_order(grid_strides, axes))
      .set_indices("dst_strides", in_shader_order(out.strides, axes))
      .set_indices("points", points)
      .set_ints("brick_bits", brick_bits)
      .set_divisors("bricks", bricks)
      .set_index("runs", runs)
      .set_index("runs_in_slice", runs_in_slice)
      .run_groups(bricks.product());
}

}  // namespace

void grid_sample(Device& device, const View& input, const View& grid, const GridSampling& sampling,
                 const View& out) {
  if (out.count() == 0) return;
  const int64_t run = widest_run(input.dtype);
  const bool has_whole_runs = input.sizes[kChannelDim] % run == 0;
  if (has_whole_runs && input.has_aligned_runs(kChannelDim, run)) {
    return sample(device, in_channel_runs(input, run), grid, sampling, out);
  }
  const int64_t taps = out.count() * taps_per_output(sampling.filter, out.rank() - 2);
  if (!has_whole_runs || taps < kTapsPerByteToInterleave * input.count() * bytes_of(input.dtype)) {
    return sample(device, in_channel_runs(input, 1), grid, sampling, out);
  }
  const View runs = in_channel_runs(input, run);
  const Scratch interleaved(device, runs.dtype, runs.sizes);
  interleave(device, runs, interleaved.view());
  sample(device, interleaved.view(), grid, sampling, out);
}

}  // namespace pumice::ops
