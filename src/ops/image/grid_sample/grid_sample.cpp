#include "ops/image/grid_sample/grid_sample.h"

#include <numeric>

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/core/loop_nest.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

constexpr int kChannelDim = 1;

// A workgroup takes a tile of grid points. These are the log2 of its preferred sides, x first.
constexpr std::array<int64_t, 3> kTileBits = {5, 2, 1};

// With fewer tiles than this, the channels are also split among workgroups, to fill the GPU.
constexpr int64_t kGroupsPerComputeUnit = 8;

// Packing the input channels-last allows vector loads. The extra copy pays off from this many taps
// for each byte of the input. For scale, trilinear warping of a 16-bit volume has 4.
constexpr int64_t kTapsPerByteToPack = 3;

// The input's gradient is accumulated in pixels of this many packed channels: the 32 bytes that a
// cache takes in one atomic transaction.
constexpr int64_t kScatterWidth = 8;
constexpr int64_t kScatterThreads = 128;

// The registers that a tap takes beside its loaded vector: its weights, its mask and its address.
constexpr int64_t kTapRegisters = 6;
constexpr int64_t kGradientTapRegisters = 7;

// Splits the channels into vectors: (batch, channels / width, spatial dimensions, width).
View in_channel_vectors(const View& input, int64_t width) {
  View view = input;
  view.sizes.push_back(width);
  view.strides.push_back(input.strides[kChannelDim]);
  view.sizes[kChannelDim] /= width;
  view.strides[kChannelDim] *= width;
  return view;
}

enum class Direction : uint8_t { kPack, kUnpack };

// Packs or unpacks channels. Both views are shaped by in_channel_vectors, and `packed_pixels` is
// contiguous.
void copy_packed(Device& device, const View& planar, const View& packed_pixels,
                 Direction direction) {
  const int last = planar.rank() - 1;
  const View first_channels = planar.selected(last, 0);
  const LoopNest nest({&first_channels, 1}, LoopNest::Order::kLogical);
  Launch launch(device, "ops/image/grid_sample/pack_channels.comp");
  launch.label("interleave");
  if (direction == Direction::kPack) {
    launch.read("planar", planar.as(bits_of(planar.dtype)))
        .write("packed_pixels", packed_pixels.as(bits_of(packed_pixels.dtype)));
  } else {
    launch.read("packed_pixels", packed_pixels).write("planar", planar);
  }
  launch.define("PACKS", direction == Direction::kPack)
      .define("VECTOR_WIDTH", planar.sizes[last])
      .set_divisors("sizes", nest.sizes())
      .set_indices("planar_strides", nest.strides(0))
      .set_index("channel_stride", planar.strides[last])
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

// Returns the log2 of the sides of a tile with one point for each thread. Threads that a short side
// cannot use go to the other sides, and last to the batch.
Dims tile_bits_for(const Dims& points, int64_t threads) {
  Dims bits = Dims::filled(points.size(), 0);
  int64_t spare = std::countr_zero(static_cast<uint64_t>(threads));
  const auto grow = [&](int dim, int64_t max_bits) {
    const int64_t useful = std::bit_width(static_cast<uint64_t>(points[dim] - 1));
    const int64_t added = std::min({max_bits, spare, useful - bits[dim]});
    bits[dim] += added;
    spare -= added;
  };
  const int axes = points.size() - 1;
  for (int axis = 0; axis < axes; ++axis) grow(axis, kTileBits[axis]);
  for (int axis = axes - 1; axis >= 0; --axis) grow(axis, spare);
  bits.back() = spare;
  return bits;
}

int64_t taps_per_output(Filter filter, int axes) {
  return Dims::filled(axes, taps_of(filter)).product();
}

// The 64 taps of tricubic sampling would spill, so the shaders take them a row at a time.
int64_t taps_at_once(Filter filter, int axes) {
  return taps_per_output(filter, axes == 3 && filter == Filter::kCubic ? 1 : axes);
}

Dims grid_strides_of(const View& grid) {
  Dims strides = grid.strides;
  strides.insert(kChannelDim, grid.strides.back());
  return in_shader_order(strides, grid.rank() - 2);
}

enum class Channels : uint8_t { kTogether, kMaySplit };

// Binds what taps.glsl needs, and dispatches. `src` is the input or its gradient, shaped by
// in_channel_vectors, and `dst` is the output or its gradient. The caller binds their buffers.
void run_tiles(Device& device, Launch& launch, const View& src, const View& grid,
               const GridSampling& sampling, const View& dst, Channels channels) {
  const int axes = dst.rank() - 2;
  launch.threads(power_of_two_within(launch.threads()));

  Dims points = in_shader_order(dst.sizes, axes);
  points.erase(axes + 1);
  const Dims tile_bits = tile_bits_for(points, launch.threads());
  Dims tiles;
  for (int dim = 0; dim <= axes; ++dim) {
    tiles.push_back(divide_up(points[dim], int64_t{1} << tile_bits[dim]));
  }
  const int64_t channel_vectors = src.sizes[kChannelDim];
  const int64_t wanted_groups = device.capabilities().compute_units * kGroupsPerComputeUnit;
  const int64_t slices =
      channels == Channels::kMaySplit ? divide_up(wanted_groups, tiles.product()) : 1;
  const int64_t vectors_in_slice = divide_up(channel_vectors, slices);
  tiles.push_back(divide_up(channel_vectors, vectors_in_slice));
  const Dims src_sizes = in_shader_order(src.sizes, axes);

  launch.compute_in(dst.dtype)
      .define("AXES", axes)
      .define("TAPS", taps_of(sampling.filter))
      .define("PASSES",
              taps_per_output(sampling.filter, axes) / taps_at_once(sampling.filter, axes))
      .define("PADDING", static_cast<int64_t>(sampling.padding))
      .define("VECTOR_WIDTH", src.sizes.back())
      .read("grid", grid)
      .set_int("align_corners", sampling.align_corners)
      .set_ints("src_sizes", std::span(src_sizes.begin(), axes))
      .set_indices("src_strides", in_shader_order(src.strides, axes))
      .set_indices("grid_strides", grid_strides_of(grid))
      .set_indices("dst_strides", in_shader_order(dst.strides, axes))
      .set_indices("points", points)
      .set_ints("tile_bits", tile_bits)
      .set_divisors("tiles", tiles)
      .set_index("channel_vectors", channel_vectors)
      .set_index("vectors_in_slice", vectors_in_slice)
      .run_groups(tiles.product());
}

// Calls `use` with the input in channel vectors, each of which is one aligned load. A planar input
// is first packed where that pays; otherwise its vectors have a width of 1.
template <class Use>
void with_channel_vectors(Device& device, const View& input, Filter filter, const View& out,
                          int64_t tap_registers, Use use) {
  const int axes = out.rank() - 2;
  const int64_t words = std::max<int64_t>(
      gpu::Budget(device).registers() / taps_at_once(filter, axes) - tap_registers, 1);
  const int64_t width = std::min(max_vector_width(input.dtype),
                                 power_of_two_within(divide_up(4 * words, bytes_of(input.dtype))));
  const bool fills_vectors = input.sizes[kChannelDim] % width == 0;
  if (input.has_whole_vectors(kChannelDim, width)) {
    return use(in_channel_vectors(input, width));
  }
  const int64_t taps = out.count() * taps_per_output(filter, axes);
  if (width == 1 || !fills_vectors ||
      taps < kTapsPerByteToPack * input.count() * bytes_of(input.dtype)) {
    return use(in_channel_vectors(input, 1));
  }
  const View channel_vectors = in_channel_vectors(input, width);
  const Scratch packed(device, channel_vectors.dtype, channel_vectors.sizes);
  copy_packed(device, channel_vectors, packed.view(), Direction::kPack);
  use(packed.view());
}

// Zeroes `accumulators`, which is shaped by in_channel_vectors, and adds the input's gradient to
// it.
void scatter(Device& device, const View& grad_out, const View& grid, const GridSampling& sampling,
             const View& accumulators) {
  constexpr int64_t kMaxIndexBytes = 8;
  const int64_t value_bytes = bytes_of(accumulators.dtype);
  const int axes = grad_out.rank() - 2;
  const int64_t bytes_per_point =
      taps_at_once(sampling.filter, axes) * (kMaxIndexBytes + value_bytes) +
      (accumulators.sizes.back() + 1) * value_bytes;
  const gpu::Capabilities& capabilities = device.capabilities();

  Launch launch(device, "ops/image/grid_sample/grid_sample_backward_input.comp");
  launch.label("input_gradient")
      .threads(std::min(
          {kScatterThreads, capabilities.threads, capabilities.shared_bytes / bytes_per_point}))
      .read("grad_out", grad_out)
      .atomic("accumulators", accumulators)
      .arithmetic(grad_out.count() * taps_per_output(sampling.filter, axes));
  fill(device, accumulators, 0);
  run_tiles(device, launch, accumulators, grid, sampling, grad_out, Channels::kMaySplit);
}

void check_grid(const View& input, const View& grid, const View& out) {
  const int axes = input.rank() - 2;
  expect((axes == 2 || axes == 3) && is_float(input.dtype) && grid.dtype == input.dtype &&
             grid.rank() == input.rank() && grid.sizes[0] == input.sizes[0] &&
             grid.sizes.back() == axes,
         "grid_sampler(): the grid does not match the input");
  expect(is_resized(input, out, axes) &&
             std::equal(out.sizes.begin() + 2, out.sizes.end(), grid.sizes.begin() + 1),
         "grid_sampler(): the result does not match the grid");
}

}  // namespace

GridSampling GridSampling::from_modes(int64_t interpolation, int64_t padding, bool align_corners) {
  constexpr std::array kFilters{Filter::kLinear, Filter::kNearest, Filter::kCubic};
  constexpr std::array kPaddings{GridPadding::kZeros, GridPadding::kBorder,
                                 GridPadding::kReflection};
  if (interpolation < 0 || interpolation >= std::ssize(kFilters)) {
    fail("grid_sampler(): unknown interpolation mode ", interpolation);
  }
  if (padding < 0 || padding >= std::ssize(kPaddings)) {
    fail("grid_sampler(): unknown padding mode ", padding);
  }
  return {kFilters[interpolation], kPaddings[padding], align_corners};
}

void grid_sample(Device& device, const View& input, const View& grid, const GridSampling& sampling,
                 const View& out) {
  if (out.count() == 0) return;
  check_grid(input, grid, out);
  with_channel_vectors(device, input, sampling.filter, out, kTapRegisters, [&](const View& src) {
    Launch launch(device, "ops/image/grid_sample/grid_sample.comp");
    launch.read("src", src).write("dst", out);
    run_tiles(device, launch, src, grid, sampling, out, Channels::kMaySplit);
  });
}

void grid_sample_backward_input(Device& device, const View& grad_out, const View& grid,
                                const GridSampling& sampling, const View& grad_in) {
  if (grad_out.count() == 0) return fill(device, grad_in, 0);
  check_grid(grad_in, grid, grad_out);
  const int64_t width = std::gcd(grad_in.sizes[kChannelDim], kScatterWidth);
  const View channel_vectors = in_channel_vectors(grad_in, width);
  const DType wide = computed_as(grad_in.dtype);
  if (width == 1 && wide == grad_in.dtype)
    return scatter(device, grad_out, grid, sampling, channel_vectors);
  const Scratch accumulators(device, wide, channel_vectors.sizes);
  scatter(device, grad_out, grid, sampling, accumulators.view());
  copy_packed(device, channel_vectors, accumulators.view(), Direction::kUnpack);
}

void grid_sample_backward_grid(Device& device, const View& grad_out, const View& input,
                               const View& grid, const GridSampling& sampling,
                               const View& grad_grid) {
  if (grad_out.count() == 0 || sampling.filter == Filter::kNearest) {
    return fill(device, grad_grid, 0);
  }
  check_grid(input, grid, grad_out);
  with_channel_vectors(
      device, input, sampling.filter, grad_out, kGradientTapRegisters, [&](const View& src) {
        Launch launch(device, "ops/image/grid_sample/grid_sample_backward_grid.comp");
        launch.label("grid_gradient")
            .read("src", src)
            .read("grad_out", grad_out)
            .write("grad_grid", grad_grid)
            .set_indices("grad_grid_strides", grid_strides_of(grad_grid));
        run_tiles(device, launch, src, grid, sampling, grad_out, Channels::kTogether);
      });
}

}  // namespace pumice::ops
