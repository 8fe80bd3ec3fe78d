#include "ops/data_movement/transpose/transpose.h"

#include "gpu/base/arithmetic.h"
#include "ops/core/loop_nest.h"

namespace pumice::ops {
namespace {

// A tile of 32-bit words with this side fills the 16 KiB of shared memory that every device has.
constexpr int64_t kTileSide = 64;

// With a shorter side, most of a tile would be empty, and the cache coalesces a plain copy anyway.
constexpr int64_t kMinSide = 16;

constexpr int64_t kThreads = 256;

// A dimension whose elements are neighbours in memory, or -1.
int dense_dim(const View& view) {
  for (int dim = 0; dim < view.rank(); ++dim) {
    if (view.strides[dim] == 1 && view.sizes[dim] > 1) return dim;
  }
  return -1;
}

int64_t vector_width_along(const View& view, int dim) {
  const int64_t vector_width = max_vector_width(view.dtype);
  return view.sizes[dim] % vector_width == 0 && view.has_aligned_vectors(dim, vector_width)
             ? vector_width
             : 1;
}

}  // namespace

bool try_transposing_copy(Device& device, const View& from, const View& to) {
  if (dense_dim(from) == dense_dim(to) || to.count() == 0) return false;
  const LoopNest nest(std::array{to, from});
  View target{to.data, to.dtype, nest.sizes(), nest.strides(0)};
  View source{from.data, from.dtype, nest.sizes(), nest.strides(1)};
  const int across = dense_dim(source);
  if (dense_dim(target) != 0 || across <= 0) return false;
  if (std::min(nest.sizes()[0], nest.sizes()[across]) < kMinSide) return false;

  // From here on, dimension 0 is dense in the target and dimension 1 in the source.
  target = target.transposed(1, across);
  source = source.transposed(1, across);
  const int64_t side = bytes_of(to.dtype) == 8 ? kTileSide / 2 : kTileSide;
  Dims tiles = target.sizes;
  for (const int dim : {0, 1}) tiles[dim] = divide_up(tiles[dim], side);
  // With the shorter side varying fastest, the tiles in flight cover long contiguous stretches of
  // both views.
  const bool source_side_is_first = tiles[1] < tiles[0];
  if (source_side_is_first) std::swap(tiles[0], tiles[1]);

  Launch(device, "ops/data_movement/transpose/transpose.comp")
      .threads(device.capabilities().threads >= kThreads ? kThreads : kThreads / 2)
      .define("TILE_SIDE", side)
      .define("LOAD_WIDTH", vector_width_along(source, 1))
      .define("STORE_WIDTH", vector_width_along(target, 0))
      .read("src", source)
      .write("dst", target)
      .set_indices("src_strides", source.strides)
      .set_indices("dst_strides", target.strides)
      .set_divisors("tiles", tiles)
      .set_index("height", target.sizes[0])
      .set_index("width", target.sizes[1])
      .set_int("swaps_tiles", source_side_is_first)
      .run_groups(tiles.product());
  return true;
}

}  // namespace pumice::ops
