// The forward pass of max and average pooling. It chooses among three shaders, which the shader log
// calls pool_tiles, pool_bands and pool_teams: pool_tiled.comp for small sliding windows,
// pool_two_stage.comp for other windows over rows of moderate width, and pool_split_window.comp for
// all the rest.
#include "ops/image/pooling/pooling.h"

#include <numeric>

#include "gpu/base/arithmetic.h"
#include "ops/image/pooling/geometry.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMaxVectorWidth = 8;
constexpr int64_t kMaxPartialBytes = 16;         // a value and a position, of 64 bits each
constexpr int64_t kSaturatingThreads = 1 << 17;  // enough to keep a large GPU's memory busy

// For pool_tiled.comp. It is fully unrolled, so its windows must be small.
constexpr int64_t kTileThreads = 256;
constexpr int64_t kMaxTileWindow = 64;  // taps in a window
constexpr int64_t kMaxTileExtent = 16;  // a window's extent or stride along an axis
constexpr int64_t kTileTaps = 144;      // taps in all of a tile's windows
constexpr int64_t kTileRows = 2;
constexpr int64_t kIndexedTileColumns = 2;    // a thread's indices are then a single store
constexpr int64_t kUnalignedTileColumns = 2;  // more would scatter the single-element loads

// For pool_two_stage.comp.
constexpr int64_t kTwoStageThreads = 128;
constexpr int64_t kTwoStageColumnsPerThread = 4;  // or one vector, if that is wider
constexpr int64_t kTwoStageUnrollLog2 = 3;        // a thread has up to 2^3 loads in flight
constexpr int64_t kMaxSharedColumns = 2048;
constexpr int64_t kMaxSerialTaps = 128;  // beyond this, split the window among threads
constexpr int64_t kSharedBanks = 32;

// For pool_split_window.comp.
constexpr int64_t kSplitThreads = 256;
constexpr int64_t kMaxSplitThreads = 1024;  // when there are few windows
constexpr int64_t kSplitLoadsInFlight = 4;
constexpr int64_t kSplitTapsPerThread = 8;
constexpr int64_t kCoalescedThreads = 32;  // threads per window, if axis 0 is pooled
constexpr int64_t kCoalescedWindows = 4;   // windows per workgroup, if it is not
constexpr int64_t kIndexedSplitWidth = 4;  // so that a workgroup's partials fit in 16 KiB

class Pooling {
 public:
  Pooling(Device& device, const PoolGeometry& geometry, const PoolKind& averaging)
      : device_(device), geometry_(geometry), windows_(geometry.windows), averaging_(averaging) {}

  void run() const {
    if (suits_tiled()) return run_tiled();
    if (suits_two_stage()) return run_two_stage();
    run_split_window();
  }

 private:
  int64_t threads_within(int64_t wanted) const {
    return power_of_two_within(std::min(wanted, device_.capabilities().threads));
  }

  void bind(Launch& launch) const {
    geometry_.bind(launch, averaging_);
    launch.read("src", geometry_.src).write("dst", geometry_.dst).allow_fusion();
    if (geometry_.indices) launch.write("indices", *geometry_.indices);
  }

  bool suits_tiled() const {
    if (windows_.is_adaptive) return false;
    for (int axis = 0; axis < geometry_.axes(); ++axis) {
      const int64_t extent = (windows_.sizes[axis] - 1) * windows_.dilations[axis] + 1;
      if (std::max(extent, windows_.strides[axis]) > kMaxTileExtent) return false;
    }
    return windows_.sizes.product() <= kMaxTileWindow;
  }

  // A tile's width: the outputs that one input vector yields, if they can be stored as one vector.
  int64_t tile_columns() const {
    const int64_t load_width = geometry_.src_vector_width(kMaxVectorWidth);
    if (load_width == 1) return geometry_.dst_vector_width(kUnalignedTileColumns);
    if (geometry_.indices) return geometry_.dst_vector_width(kIndexedTileColumns);
    return geometry_.dst_vector_width(load_width / std::gcd(load_width, windows_.strides[0]));
  }

  void run_tiled() const {
    const Dims& outputs = geometry_.dst.sizes;
    const int64_t columns = tile_columns();
    const int64_t affordable_rows = divide_up(kTileTaps, columns * windows_.sizes.product());
    const int64_t rows = power_of_two_within(std::min({kTileRows, affordable_rows, outputs[1]}));
    Dims tiles = outputs;
    tiles[0] /= columns;
    tiles[1] = divide_up(tiles[1], rows);

    Launch launch(device_, "ops/image/pooling/pool_tiled.comp");
    bind(launch);
    geometry_.define_windows(launch);
    launch.label("pool_tiles")
        .threads(threads_within(kTileThreads))
        .define("LOAD_WIDTH", geometry_.src_vector_width(
                                  std::gcd(kMaxVectorWidth, columns * windows_.strides[0])))
        .define("STORE_WIDTH", columns)
        .define("ROWS", rows)
        .define("SLICES", windows_.sizes.from(2).product())
        .set_divisors("tiles", tiles)
        .set_index("last_tile_row", outputs[1] - rows)
        .set_index("count", tiles.product())
        .run_threads(tiles.product());
  }

  int64_t max_shared_columns() const {
    const int64_t slots = device_.capabilities().shared_bytes / kMaxPartialBytes;
    return std::min(kMaxSharedColumns, power_of_two_within(slots - slots / kSharedBanks));
  }

  bool suits_two_stage() const {
    const int64_t width = geometry_.src.sizes[0];
    const int64_t columns = geometry_.dst.sizes.from(1).product() * width;
    const bool has_short_columns = windows_.sizes.from(1).product() <= kMaxSerialTaps;
    return geometry_.position_steps[0] != 0 && windows_.dilations.product() == 1 &&
           width <= max_shared_columns() && windows_.sizes[0] <= kMaxSerialTaps &&
           (has_short_columns || columns >= kSaturatingThreads);
  }

  void run_two_stage() const {
    const int64_t width = geometry_.src.sizes[0];
    const int64_t vector_width = geometry_.src_vector_width(kMaxVectorWidth);
    const int64_t threads = threads_within(kTwoStageThreads);
    const int64_t columns =
        std::min(max_shared_columns(), threads * std::max(vector_width, kTwoStageColumnsPerThread));
    const int64_t out_rows_in_group = std::max<int64_t>(columns / width, 1);
    const Dims out_rows = geometry_.dst.sizes.from(1);

    Launch launch(device_, "ops/image/pooling/pool_two_stage.comp");
    bind(launch);
    geometry_.set_windows(launch);
    launch.label("pool_bands")
        .threads(threads)
        .define("LOAD_WIDTH", vector_width)
        .define("STORE_WIDTH", 1)
        .define("UNROLL_LOG2", kTwoStageUnrollLog2)
        .define("MAX_COLUMNS", max_shared_columns())
        .define("BANKS", kSharedBanks)
        .set_divisors("out_row_sizes", out_rows)
        .set_divisor("vectors_in_row", width / vector_width)
        .set_divisor("windows_in_row", geometry_.dst.sizes[0])
        .set_index("out_rows_in_group", out_rows_in_group)
        .set_index("out_row_count", out_rows.product())
        .run_groups(divide_up(out_rows.product(), out_rows_in_group));
  }

  int64_t split_vector_width() const {
    if (geometry_.is_pooled[0] != 0) return 1;
    return geometry_.dst_vector_width(
        geometry_.src_vector_width(geometry_.indices ? kIndexedSplitWidth : kMaxVectorWidth));
  }

  void run_split_window() const {
    const int64_t vector_width = split_vector_width();
    Dims vectors = geometry_.dst.sizes;
    vectors[0] /= vector_width;
    Dims taps = windows_.sizes;
    for (int axis = 0; axis < taps.size(); ++axis) {
      taps[axis] = std::min(taps[axis], geometry_.src.sizes[axis]);
    }

    const bool is_along_window = geometry_.is_pooled[0] != 0;
    const int64_t wanted = std::min(divide_up(taps.product(), kSplitTapsPerThread),
                                    std::max(divide_up(kSaturatingThreads, vectors.product()),
                                             is_along_window ? kCoalescedThreads : 1));
    const int64_t threads = threads_within(
        vector_width == 1 && wanted >= kMaxSplitThreads ? kMaxSplitThreads : kSplitThreads);
    const int64_t threads_per_window = power_of_two_within(
        std::min(wanted, is_along_window ? threads : threads / kCoalescedWindows));

    Launch launch(device_, "ops/image/pooling/pool_split_window.comp");
    bind(launch);
    geometry_.set_windows(launch);
    launch.label("pool_teams")
        .threads(threads)
        .define("STORE_WIDTH", vector_width)
        .define("LOADS_IN_FLIGHT", kSplitLoadsInFlight)
        .set_divisors("vectors", vectors)
        .set_divisors("taps", taps)
        .set_index("tap_count", taps.product())
        .set_int("threads_per_window", threads_per_window)
        .set_index("count", vectors.product())
        .run_threads(vectors.product() * threads_per_window);
  }

  Device& device_;
  const PoolGeometry& geometry_;
  const Windows& windows_;
  PoolKind averaging_;
};

}  // namespace

void max_pool(Device& device, const View& in, const Windows& windows, const View& out,
              const std::optional<View>& indices) {
  require_poolable(in.dtype, windows, std::nullopt);
  if (out.count() == 0) return;
  Pooling(device, PoolGeometry(in, windows, out, indices), std::nullopt).run();
}

void average_pool(Device& device, const View& in, const Windows& windows,
                  const Averaging& averaging, const View& out) {
  require_poolable(in.dtype, windows, averaging);
  if (out.count() == 0) return;
  Pooling(device, PoolGeometry(in, windows, out, std::nullopt), averaging).run();
}

}  // namespace pumice::ops
