// The backward pass of max and average pooling. Both kernels gather, so they need no atomics and
// are deterministic.
#include <numeric>

#include "gpu/base/arithmetic.h"
#include "gpu/device/budget.h"
#include "ops/elementwise/elementwise.h"
#include "ops/image/pooling/geometry.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMaxVectorWidth = 8;
// The vector width for channels-last max pooling. With a wider one, neighbouring threads' loads of
// indices are too far apart to coalesce.
constexpr int64_t kIndexedChannelWidth = 4;

// pool_backward_tiled.comp is fully unrolled, so these limit its code size.
constexpr int64_t kTileRows = 4;
constexpr int64_t kMaxTileElements = 64;
constexpr int64_t kMaxTilePairs = 1024;  // a tile's elements times its windows

// A compiler may load all of a tile's windows at once. If there are more than both of these allow,
// the shader loops over their lines.
constexpr int64_t kMinUnrolledWindows = 64;
constexpr int64_t kSpareRegisters = 40;

// The rows that a thread of pool_backward.comp computes.
constexpr int64_t kGeneralRows = 4;

// A thread's tile of grad_in, with an entry for each axis.
struct Tile {
  Dims sides;
  Dims overlapping;  // how many windows overlap the tile
  Dims halo;         // how many of those belong to earlier tiles
};

class PoolBackward {
 public:
  PoolBackward(Device& device, const PoolGeometry& geometry, const PoolKind& averaging)
      : device_(device),
        geometry_(geometry),
        windows_(geometry.windows),
        averaging_(averaging),
        store_width_(geometry.src_vector_width(geometry.indices && geometry.is_pooled[0] == 0
                                                   ? kIndexedChannelWidth
                                                   : kMaxVectorWidth)) {}

  void run() const {
    // For channels-last, a tile one stride high already reuses its loads enough.
    for (int64_t rows = geometry_.is_pooled[0] != 0 ? kTileRows : 1; rows > 0; rows /= 2) {
      if (const std::optional<Tile> tile = tile_of(rows)) return run_tiled(*tile);
    }
    run_general();
  }

 private:
  std::optional<Tile> tile_of(int64_t rows) const {
    if (windows_.is_adaptive) return std::nullopt;
    Tile tile;
    for (int axis = 0; axis < geometry_.axes(); ++axis) {
      const int64_t stride = windows_.strides[axis];
      const int64_t padding = windows_.padding[axis];
      const int64_t reach = (windows_.sizes[axis] - 1) * windows_.dilations[axis];
      if (std::max(stride, reach) > kMaxTileElements) return std::nullopt;
      const int64_t side =
          axis == 0 ? std::lcm(store_width_, stride) : round_up(axis == 1 ? rows : 1, stride);
      tile.sides.push_back(side);
      tile.halo.push_back((reach - padding) / stride);
      tile.overlapping.push_back(tile.halo.back() + (side - 1 + padding) / stride + 1);
    }
    const int64_t elements = tile.sides.product();
    if (elements > kMaxTileElements || elements * tile.overlapping.product() > kMaxTilePairs) {
      return std::nullopt;
    }
    return tile;
  }

  void run_tiled(const Tile& tile) const {
    const int64_t own_windows = tile.sides[0] / windows_.strides[0];
    const int64_t unrolled_windows =
        std::max(gpu::Budget(device_).registers() - kSpareRegisters, kMinUnrolledWindows);
    Launch launch(device_, "ops/image/pooling/pool_backward_tiled.comp");
    geometry_.define_windows(launch);
    launch.label("pool_gradient_tiles")
        .define("LOAD_WIDTH", geometry_.dst_vector_width(std::gcd(kMaxVectorWidth, own_windows)))
        .define_list("TILE_SIDES", tile.sides)
        .define_list("OVERLAPPING_WINDOWS", tile.overlapping)
        .define_list("HALO_WINDOWS", tile.halo)
        .define("UNROLLS_LINES", tile.overlapping.product() <= unrolled_windows)
        .define("TILE_LINES", tile.sides.from(1).product())
        .define("WINDOW_LINES", tile.overlapping.from(1).product());
    run_over(launch, tile.sides);
  }

  void run_general() const {
    const bool loads_vectors =
        geometry_.is_pooled[0] == 0 && geometry_.dst_vector_width(store_width_) == store_width_;
    Launch launch(device_, "ops/image/pooling/pool_backward.comp");
    geometry_.set_windows(launch);
    if (windows_.is_adaptive) {
      launch.set_divisors("input_counts", geometry_.src.sizes);
    } else {
      launch.set_divisors("window_strides", windows_.strides);
    }
    launch.label("pool_gradient")
        .define("LOAD_WIDTH", loads_vectors ? store_width_ : 1)
        .define("ROWS", kGeneralRows);
    Dims sides = Dims::filled(geometry_.axes(), 1);
    sides[0] = store_width_;
    sides[1] = kGeneralRows;
    run_over(launch, sides);
  }

  // Dispatches a thread for each tile of grad_in with these sides.
  void run_over(Launch& launch, const Dims& sides) const {
    Dims tiles;
    for (int axis = 0; axis < sides.size(); ++axis) {
      tiles.push_back(divide_up(geometry_.src.sizes[axis], sides[axis]));
    }
    geometry_.bind(launch, averaging_);
    if (geometry_.indices) launch.read("indices", *geometry_.indices);
    launch.define("STORE_WIDTH", store_width_)
        .read("grad_out", geometry_.dst)
        .write("grad_in", geometry_.src)
        .allow_fusion()
        .set_indices("window_counts", geometry_.dst.sizes)
        .set_divisors("tiles", tiles)
        .set_index("count", tiles.product())
        .run_threads(tiles.product());
  }

  Device& device_;
  const PoolGeometry& geometry_;
  const Windows& windows_;
  PoolKind averaging_;
  int64_t store_width_;
};

void pool_backward(Device& device, const View& grad_out, const std::optional<View>& indices,
                   const Windows& windows, const PoolKind& averaging, const View& grad_in) {
  require_poolable(grad_in.dtype, windows, averaging);
  if (grad_in.count() == 0 || grad_out.count() == 0) return fill(device, grad_in, 0);
  PoolBackward(device, PoolGeometry(grad_in, windows, grad_out, indices), averaging).run();
}

}  // namespace

void max_pool_backward(Device& device, const View& grad_out, const View& indices,
                       const Windows& windows, const View& grad_in) {
  pool_backward(device, grad_out, indices, windows, std::nullopt, grad_in);
}

void average_pool_backward(Device& device, const View& grad_out, const Windows& windows,
                           const Averaging& averaging, const View& grad_in) {
  pool_backward(device, grad_out, std::nullopt, windows, averaging, grad_in);
}

}  // namespace pumice::ops
