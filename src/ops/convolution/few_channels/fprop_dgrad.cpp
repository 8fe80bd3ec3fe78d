#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/convolution/few_channels/few_channels.h"
#include "ops/convolution/few_channels/image_tile.h"
#include "ops/convolution/few_channels/policy.h"
#include "ops/core/view_transforms.h"
#include "ops/elementwise/elementwise.h"

namespace pumice::ops {
namespace {

constexpr int64_t kThreads = 128;
constexpr int64_t kMaxFilterThreads = 4;
constexpr int64_t kMaxThreadFilters = 8;
constexpr int64_t kMaxThreadCells = 8;
constexpr int64_t kMinTileColumns = 8;

// Weights are read in vectors of this many filters. With fewer filters or cells than this, a thread
// waits for shared memory.
constexpr int64_t kQuad = 4;

// Memory is read in sectors of this size, so a tile takes that much of a channels-last pixel.
constexpr int64_t kSectorBytes = 32;

constexpr int64_t kSharedMemoryBanks = 32;
constexpr int64_t kMaxUnrolledTaps = 16;

struct Tiling {
  int64_t thread_filters = 0;
  int64_t thread_cells = 0;
  int64_t filter_threads = 0;  // those that share a cell
  int64_t threads = 0;
  TileShape shape = {};
  ImageTile inputs = {};

  // A thread's filters are padded to whole vectors.
  int64_t padded_filters() const { return filter_threads * round_up(thread_filters, kQuad); }
};

Tiling make_tiling(const Cells& cells, const View& input, const View& out, int64_t groups,
                   int64_t thread_filters, int64_t thread_cells, int64_t channels) {
  const int64_t blocks = divide_up(out.sizes[1] / groups, thread_filters);
  const int64_t filter_threads = divide_up(blocks, divide_up(blocks, kMaxFilterThreads));
  const int64_t cell_threads = power_of_two_within(kThreads / filter_threads);
  const TileShape shape = choose_tile_shape(
      cells, cells_of(cells, out), {1, thread_cells, kMinTileColumns}, cell_threads * thread_cells);
  const int64_t rows = cells.span(kRows, shape.rows);
  const int64_t columns = cells.span(kColumns, shape.columns);

  // A subgroup covers several planes, which should fall in different banks.
  const int64_t bank = cells.step[kColumns] > 1 ? 1 : shape.columns % kSharedMemoryBanks;
  const int64_t plane_pitch = shape.planes > 1 && shape.columns < kSharedMemoryBanks
                                  ? round_up(rows * columns - bank, 2 * bank) + bank
                                  : rows * columns;
  const int64_t width =
      std::max(widest_channel_vector(input, groups, channels), std::min(channels, kQuad));
  return {thread_filters, thread_cells,
          filter_threads, filter_threads * cell_threads,
          shape,          {shape.planes, rows, columns, columns, plane_pitch, channels, width}};
}

// Starts from the largest tiles, and cuts them down until they fit the device's budget.
std::optional<Tiling> choose_tiling(const Device& device, const Cells& cells, const View& input,
                                    const View& out, int64_t groups) {
  const gpu::Budget budget(device);
  const int64_t max_accumulators = power_of_two_from(budget.registers()) / 4;
  const int64_t max_staged = budget.registers() / 5;
  const int64_t cell_outputs = cells.outputs[kRows] * cells.outputs[kColumns];
  const int64_t taps = cells.window[kRows] * cells.window[kColumns];

  const bool has_room = kMaxThreadFilters * kQuad * cell_outputs <= max_accumulators;
  int64_t filters = std::min(out.sizes[1] / groups, has_room ? kMaxThreadFilters : kQuad);
  int64_t thread_cells =
      std::min(kMaxThreadCells, power_of_two_within(max_accumulators / (filters * cell_outputs)));
  const bool is_channels_last = input.strides[1] < input.strides.back();
  int64_t channels = input.sizes[1] / groups;
  if (channels > kQuad) {
    channels = is_channels_last
                   ? std::min(power_of_two_from(channels), kSectorBytes / bytes_of(input.dtype))
                   : kQuad;
  }
  while (thread_cells > 0) {
    const Tiling tiling = make_tiling(cells, input, out, groups, filters, thread_cells, channels);
    const int64_t weights = channels * taps * tiling.padded_filters();
    const int64_t staged = tiling.inputs.elements_per_thread(tiling.threads) +
                           divide_up(weights, kQuad * tiling.threads) * kQuad;
    const int64_t shared_bytes = (tiling.inputs.elements() + channels + weights) * 4;
    if (staged <= max_staged && shared_bytes <= budget.shared_bytes(tiling.threads)) return tiling;
    // Channels go last, unless the window is so large that one is enough work between barriers.
    const bool can_cut_cells = thread_cells > kQuad;
    const bool can_cut_filters = filters > kQuad && tiling.filter_threads <= 2;
    if (channels > 1 && (taps > kMaxUnrolledTaps || !(can_cut_cells || can_cut_filters))) {
      channels = power_of_two_from(channels) / 2;
    } else if (can_cut_filters && !can_cut_cells) {
      filters = kQuad;
    } else {
      thread_cells /= 2;
    }
  }
  return std::nullopt;
}

// Returns the weight as the shader reads it. The padding filters are left as they are, since
// nothing that they reach is stored.
Scratch pack_weight(Device& device, const Convolution& convolution, int64_t padded_filters) {
  View weight = grouped(as_volume(convolution.weight), 0, convolution.groups);
  if (convolution.is_transposed) weight = weight.transposed(1, 2);
  weight = moved(weight, 1, 5).transposed(1, 2).transposed(3, 4);
  Dims sizes = weight.sizes;
  sizes.back() = round_up(sizes.back(), padded_filters);
  Scratch packed(device, DType::kFloat32, sizes);
  copy(device, weight, packed.view().narrowed(5, 0, weight.sizes.back()));
  return packed;
}

}  // namespace

bool try_few_channel_convolution(Device& device, const Convolution& convolution, const View& out) {
  const View& windows = convolution.is_transposed ? convolution.input : out;
  if (!prefers_direct_fprop(device, convolution, windows)) return false;
  const Cells cells(convolution);
  const View src = as_volume(convolution.input);
  const View dst = as_volume(out);
  const int64_t groups = convolution.groups;
  const std::optional<Tiling> tiling = choose_tiling(device, cells, src, dst, groups);
  if (!tiling) return false;

  const int64_t filter_tiles = divide_up(dst.sizes[1] / groups, tiling->padded_filters());
  const int64_t workgroups = tiling->shape.tiles_in(cells_of(cells, dst)).count() *
                             cells.outputs[kDepth] * groups * filter_tiles;
  // A GEMM would fill the device by split-K.
  if (workgroups < device.capabilities().compute_units) return false;

  const Scratch weight = pack_weight(device, convolution, tiling->padded_filters());
  const bool has_few_taps = cells.window[kRows] * cells.window[kColumns] <= kMaxUnrolledTaps;
  Launch launch(device, "ops/convolution/few_channels/fprop_dgrad.comp");
  launch.label("convolution_direct").compute_in(out.dtype).threads(tiling->threads);
  bind_tile_grid(launch, cells, tiling->shape, dst);
  tiling->inputs.bind(launch, "src", src, groups);
  if (convolution.bias) {
    launch.read("bias", *convolution.bias).set_index("bias_stride", convolution.bias->strides[0]);
  }
  launch.define("THREAD_FILTERS", tiling->thread_filters)
      .define("THREAD_CELLS", tiling->thread_cells)
      .define("FILTER_THREADS", tiling->filter_threads)
      .define("STORE_WIDTH", widest_channel_vector(dst, groups, tiling->thread_filters))
      .define("UNROLLS_COLUMNS", has_few_taps || cells.outputs[kColumns] > 1)
      .read("weight", weight.view())
      .write("dst", dst)
      .allow_fusion()
      .set_indices("dst_strides", dst.strides)
      .set_ints("dst_sizes", dst.sizes.from(2))
      .set_index("filters", dst.sizes[1] / groups)
      .set_divisor("filter_tiles", filter_tiles)
      .set_divisor("groups", groups)
      .arithmetic(2 * windows.count() * convolution.weight.sizes.from(1).product())
      .run_groups(workgroups);
  return true;
}

}  // namespace pumice::ops
