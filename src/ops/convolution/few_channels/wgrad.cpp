#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/convolution/few_channels/few_channels.h"
#include "ops/convolution/few_channels/image_tile.h"
#include "ops/convolution/few_channels/policy.h"
#include "ops/core/view_transforms.h"
#include "ops/gemm/epilogue/split_k.h"

namespace pumice::ops {
namespace {

constexpr int64_t kThreads = 128;
constexpr int64_t kMaxTileFilters = 32;
constexpr int64_t kMaxTileCells = 1024;
constexpr int64_t kMaxRun = 8;
constexpr int64_t kGroupsPerUnit = 6;
constexpr int64_t kRegistersToPrefetch = 192;

// Gradients are read in vectors of this many filters.
constexpr int64_t kQuad = 4;

// What accumulator_reduce.glsl takes of shared memory, for each thread.
constexpr int64_t kReductionBytes = 36;

struct Tiling {
  int64_t thread_filters;
  int64_t window_rows;  // that a thread takes together
  int64_t run;
  TileShape shape;
  ImageTile inputs;
  ImageTile gradients;
};

// Takes the largest tile that fits the device's budget, as long as it has a run for every thread.
std::optional<Tiling> choose_tiling(const Device& device, const Cells& cells, const View& input,
                                    const View& gradient, int64_t groups) {
  const gpu::Budget budget(device);
  const int64_t max_accumulators = budget.registers() * 2 / 5;
  const int64_t max_staged = budget.registers() / 5;
  const int64_t taps = cells.window[kRows] * cells.window[kColumns];
  const int64_t window_rows = taps * kQuad <= max_accumulators ? cells.window[kRows] : 1;
  const int64_t thread_taps = window_rows * cells.window[kColumns];
  if (thread_taps * kQuad > max_accumulators) return std::nullopt;

  const int64_t filters =
      std::clamp(power_of_two_from(gradient.sizes[1] / groups), kQuad, kMaxTileFilters);
  const int64_t thread_filters =
      std::min(filters, thread_taps * 2 * kQuad <= max_accumulators ? 2 * kQuad : kQuad);
  const int64_t channels =
      std::min({power_of_two_from(input.sizes[1] / groups),
                power_of_two_from(budget.registers()) / 8, kThreads * thread_filters / filters});
  const int64_t width =
      std::max(widest_channel_vector(input, groups, channels), std::min(channels, kQuad));
  const int64_t team_size = kThreads / (channels * filters / thread_filters);
  const int64_t max_run = std::min(kMaxRun, power_of_two_from(budget.registers()) / 32);

  for (int64_t count = kMaxTileCells; count >= team_size; count /= 2) {
    const int64_t run = std::min(max_run, count / team_size);
    const TileShape shape = choose_tile_shape(cells, cells_of(cells, gradient), {1, 1, run}, count);
    const int64_t rows =
        (shape.rows - 1) * cells.step[kRows] + (window_rows - 1) * cells.dilation[kRows] + 1;
    const int64_t columns = cells.span(kColumns, shape.columns);
    // A subgroup's runs are in different rows, which an odd pitch puts in different banks.
    const int64_t pitch = shape.columns | 1;
    const ImageTile inputs{shape.planes, rows, columns, columns, rows * columns, channels, width};
    const ImageTile gradients{shape.planes,       shape.rows, shape.columns, pitch,
                              shape.rows * pitch, filters,    kQuad};
    const int64_t staged =
        inputs.elements_per_thread(kThreads) + gradients.elements_per_thread(kThreads);
    const int64_t shared_bytes =
        (inputs.elements() + channels + gradients.elements() + filters) * 4 +
        kReductionBytes * kThreads;
    if (staged <= max_staged && shared_bytes <= budget.shared_bytes(kThreads))
      return Tiling{thread_filters, window_rows, run, shape, inputs, gradients};
  }
  return std::nullopt;
}

}  // namespace

bool try_few_channel_wgrad(Device& device, const Convolution& convolution, const View& input,
                           const View& gradient, const View& weight_gradient) {
  if (!prefers_direct_wgrad(device, convolution, gradient)) return false;
  Convolution forward = convolution;
  forward.is_transposed = false;
  const Cells cells(forward);
  const View src = as_volume(input);
  const View grad = as_volume(gradient);
  const int64_t groups = convolution.groups;
  const std::optional<Tiling> tiling = choose_tiling(device, cells, src, grad, groups);
  if (!tiling) return false;

  const int64_t tiles = tiling->shape.tiles_in(cells_of(cells, grad)).count();
  const int64_t channel_tiles = divide_up(src.sizes[1] / groups, tiling->inputs.channels);
  const int64_t filter_tiles = divide_up(grad.sizes[1] / groups, tiling->gradients.channels);
  const int64_t blocks = groups * channel_tiles * filter_tiles * cells.window[kDepth] *
                         (cells.window[kRows] / tiling->window_rows);
  const int64_t split_k =
      std::clamp(kGroupsPerUnit * device.capabilities().compute_units / blocks, int64_t{1}, tiles);

  const View matrices = grouped(weight_gradient, 0, groups);
  const Output out{folded(moved(matrices, 2, matrices.rank() - 1), 2)};
  const SplitKReduction reduction(device, out, split_k);
  Launch launch(device, "ops/convolution/few_channels/wgrad.comp");
  launch.label("convolution_direct_gradient").compute_in(input.dtype).threads(kThreads);
  bind_tile_grid(launch, cells, tiling->shape, grad);
  tiling->inputs.bind(launch, "src", src, groups);
  tiling->gradients.bind(launch, "grad", grad, groups);
  bind_output(launch, reduction.partials(), 1);
  const int64_t teams =
      tiling->inputs.channels * tiling->gradients.channels / tiling->thread_filters;
  launch.define("THREAD_FILTERS", tiling->thread_filters)
      .define("WINDOW_ROWS", tiling->window_rows)
      .define("RUN", tiling->run)
      .define("PREFETCHES", gpu::Budget(device).registers() >= kRegistersToPrefetch)
      .set_int("team_size", kThreads / teams)
      .set_index("tiles", tiles)
      .set_index("split_k", split_k)
      .set_divisor("channel_tiles", channel_tiles)
      .set_divisor("filter_tiles", filter_tiles)
      .set_divisor("groups", groups)
      .arithmetic(2 * gradient.count() * weight_gradient.sizes.from(1).product())
      .run_groups(blocks * split_k);
  reduction.reduce();
  return true;
}

}  // namespace pumice::ops
