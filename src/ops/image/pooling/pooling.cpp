// Chooses among three kernels: tiles for small sliding windows, bands for other windows over rows
// of moderate width, and teams for all the rest.
#include "ops/image/pooling/pooling.h"

#include <numeric>

#include "gpu/base/arithmetic.h"
#include "ops/image/pooling/geometry.h"

namespace pumice::ops {
namespace {

constexpr int64_t kLongestRun = 8;
constexpr int64_t kLargestPartialBytes = 16;  // a value and a position, of 64 bits each
constexpr int64_t kBusyThreads = 1 << 17;     // enough to keep a large GPU's memory busy

// Tiles are unrolled, so their windows must be small.
constexpr int64_t kTileThreads = 256;
constexpr int64_t kMaxTileWindow = 64;  // taps in a window
constexpr int64_t kMaxTileReach = 16;   // a window's extent or stride along an axis
constexpr int64_t kTileTaps = 144;      // taps in all of a tile's windows
constexpr int64_t kTileRows = 2;
constexpr int64_t kIndexedTileColumns = 2;    // a thread's indices are then a single store
constexpr int64_t kUnalignedTileColumns = 2;  // more would scatter the single-element loads

constexpr int64_t kBandThreads = 128;
constexpr int64_t kBandColumnsPerThread = 4;  // or one run, if that is longer
constexpr int64_t kBandBatchLevels = 3;       // a thread has up to 2^3 loads in flight
constexpr int64_t kMaxBandColumns = 2048;
constexpr int64_t kMaxBandSteps = 128;  // the most that a thread takes, if others could help it
constexpr int64_t kSharedBanks = 32;

constexpr int64_t kTeamThreads = 256;
constexpr int64_t kHugeTeamThreads = 1024;  // when there are few windows
constexpr int64_t kTeamBatch = 4;           // loads in flight
constexpr int64_t kTapsPerMember = 8;
constexpr int64_t kCoalescedMembers = 32;  // along a pooled axis 0
constexpr int64_t kCoalescedTeams = 4;     // along an axis 0 that is not pooled
constexpr int64_t kIndexedTeamRun = 4;     // so that a workgroup's partials fit in 16 KiB

class Pooling {
 public:
  Pooling(Device& device, const PoolGeometry& geometry, const PoolKind& averaging)
      : device_(device), geometry_(geometry), windows_(geometry.windows), averaging_(averaging) {}

  void run() const {
    if (suits_tiles()) return run_tiles();
    if (suits_bands()) return run_bands();
    run_teams();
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

  bool suits_tiles() const {
    if (windows_.is_adaptive) return false;
    for (int axis = 0; axis < geometry_.axes(); ++axis) {
      const int64_t extent = (windows_.sizes[axis] - 1) * windows_.dilations[axis] + 1;
      if (std::max(extent, windows_.strides[axis]) > kMaxTileReach) return false;
    }
    return windows_.sizes.product() <= kMaxTileWindow;
  }

  // As many as one run of the input yields, if they can be stored at once.
  int64_t tile_columns() const {
    const int64_t load_vector = geometry_.src_run(kLongestRun);
    if (load_vector == 1) return geometry_.dst_run(kUnalignedTileColumns);
    if (geometry_.indices) return geometry_.dst_run(kIndexedTileColumns);
    return geometry_.dst_run(load_vector / std::gcd(load_vector, windows_.strides[0]));
  }

  void run_tiles() const {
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
        .define("LOAD_RUN", geometry_.src_run(std::gcd(kLongestRun, columns * windows_.strides[0])))
        .define("STORE_RUN", columns)
        .define("ROWS", rows)
        .define("LAYERS", windows_.sizes.from(2).product())
        .set_divisors("tiles", tiles)
        .set_index("last_tile_row", outputs[1] - rows)
        .set_index("count", tiles.product())
        .run_threads(tiles.product());
  }

  int64_t max_band_columns() const {
    const int64_t slots = device_.capabilities().shared_bytes / kLargestPartialBytes;
    return std::min(kMaxBandColumns, power_of_two_within(slots - slots / kSharedBanks));
  }

  bool suits_bands() const {
    const int64_t width = geometry_.src.sizes[0];
    const int64_t columns = geometry_.dst.sizes.from(1).product() * width;
    const bool has_short_columns = windows_.sizes.from(1).product() <= kMaxBandSteps;
    return geometry_.position_steps[0] != 0 && windows_.dilations.product() == 1 &&
           width <= max_band_columns() && windows_.sizes[0] <= kMaxBandSteps &&
           (has_short_columns || columns >= kBusyThreads);
  }

  void run_bands() const {
    const int64_t width = geometry_.src.sizes[0];
    const int64_t run = geometry_.src_run(kLongestRun);
    const int64_t threads = threads_within(kBandThreads);
    const int64_t columns =
        std::min(max_band_columns(), threads * std::max(run, kBandColumnsPerThread));
    const int64_t bands_in_group = std::max<int64_t>(columns / width, 1);
    const Dims bands = geometry_.dst.sizes.from(1);

    Launch launch(device_, "ops/image/pooling/pool_two_stage.comp");
    bind(launch);
    geometry_.set_windows(launch);
    launch.label("pool_bands")
        .threads(threads)
        .define("LOAD_RUN", run)
        .define("STORE_RUN", 1)
        .define("BATCH_LEVELS", kBandBatchLevels)
        .define("MAX_COLUMNS", max_band_columns())
        .define("BANKS", kSharedBanks)
        .set_divisors("band_sizes", bands)
        .set_divisor("runs_in_row", width / run)
        .set_divisor("windows_in_row", geometry_.dst.sizes[0])
        .set_index("bands_in_group", bands_in_group)
        .set_index("band_count", bands.product())
        .run_groups(divide_up(bands.product(), bands_in_group));
  }

  int64_t team_run() const {
    if (geometry_.is_pooled[0] != 0) return 1;
    return geometry_.dst_run(geometry_.src_run(geometry_.indices ? kIndexedTeamRun : kLongestRun));
  }

  void run_teams() const {
    const int64_t run = team_run();
    Dims runs = geometry_.dst.sizes;
    runs[0] /= run;
    Dims taps = windows_.sizes;
    for (int axis = 0; axis < taps.size(); ++axis) {
      taps[axis] = std::min(taps[axis], geometry_.src.sizes[axis]);
    }

    const bool is_along_window = geometry_.is_pooled[0] != 0;
    const int64_t wanted = std::min(
        divide_up(taps.product(), kTapsPerMember),
        std::max(divide_up(kBusyThreads, runs.product()), is_along_window ? kCoalescedMembers : 1));
    const int64_t threads =
        threads_within(run == 1 && wanted >= kHugeTeamThreads ? kHugeTeamThreads : kTeamThreads);
    const int64_t members = power_of_two_within(
        std::min(wanted, is_along_window ? threads : threads / kCoalescedTeams));

    Launch launch(device_, "ops/image/pooling/pool_split_window.comp");
    bind(launch);
    geometry_.set_windows(launch);
    launch.label("pool_teams")
        .threads(threads)
        .define("STORE_RUN", run)
        .define("BATCH", kTeamBatch)
        .set_divisors("runs", runs)
        .set_divisors("taps", taps)
        .set_index("tap_count", taps.product())
        .set_int("members", members)
        .set_index("count", runs.product())
        .run_threads(runs.product() * members);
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
