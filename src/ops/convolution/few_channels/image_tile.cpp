#include "ops/convolution/few_channels/image_tile.h"

#include <limits>
#include <numeric>

#include "gpu/base/arithmetic.h"

namespace pumice::ops {
namespace {

constexpr int64_t kMaxTileSide = 32;

// Computing a cell costs about as much as staging this many cells' worth of inputs.
constexpr int64_t kCostOfCell = 2;

}  // namespace

TileShape TileShape::tiles_in(const TileShape& whole) const {
  return {divide_up(whole.planes, planes), divide_up(whole.rows, rows),
          divide_up(whole.columns, columns)};
}

TileShape cells_of(const Cells& cells, const View& out) {
  const Dims counts = cells.count_in(out);
  return {out.sizes[0] * counts[kDepth], counts[kRows], counts[kColumns]};
}

TileShape choose_tile_shape(const Cells& cells, const TileShape& whole, const TileShape& least,
                            int64_t count) {
  const int64_t computing = kCostOfCell * count * cells.step[kRows] * cells.step[kColumns];
  TileShape best;
  int64_t lowest = std::numeric_limits<int64_t>::max();
  for (int64_t rows = least.rows; rows <= kMaxTileSide; rows *= 2) {
    for (int64_t columns = least.columns; columns <= kMaxTileSide && rows * columns <= count;
         columns *= 2) {
      const TileShape tile{count / (rows * columns), rows, columns};
      const int64_t staging = tile.planes * cells.span(kRows, rows) * cells.span(kColumns, columns);
      const int64_t cost = tile.tiles_in(whole).count() * (computing + staging);
      if (cost >= lowest) continue;
      lowest = cost;
      best = tile;
    }
  }
  return best;
}

void bind_tile_grid(Launch& launch, const Cells& cells, const TileShape& tile, const View& out) {
  const TileShape whole = cells_of(cells, out);
  const TileShape tiles = tile.tiles_in(whole);
  const int64_t depth = whole.planes / out.sizes[0];
  cells.bind(launch);
  launch.define("TILE_PLANES", tile.planes)
      .define("TILE_ROWS", tile.rows)
      .define("TILE_COLUMNS", tile.columns)
      .define("HAS_DEPTH", depth > 1)
      .set_index("planes", whole.planes)
      .set_divisor("depth", depth)
      .set_divisor("row_tiles", tiles.rows)
      .set_divisor("column_tiles", tiles.columns);
}

int64_t ImageTile::elements_per_thread(int64_t threads) const {
  return divide_up(elements(), threads * width) * width;
}

void ImageTile::bind(Launch& launch, const char* name, const View& images, int64_t groups) const {
  const auto named = [&](const char* suffix) { return gpu::Name::interned(concat(name, suffix)); };
  launch.read(named(""), images)
      .define(named("_HEIGHT"), rows)
      .define(named("_LENGTH"), columns)
      .define(named("_ROW_PITCH"), row_pitch)
      .define(named("_PLANE_PITCH"), plane_pitch)
      .define(named("_VECTORS"), channels / width)
      .define(named("_WIDTH"), width)
      .define(named("_LOAD_WIDTH"), widest_channel_vector(images, groups, width))
      .define(named("_IS_CHANNELS_LAST"), images.strides[1] < images.strides.back())
      .set_indices(named("_strides"), images.strides)
      .set_ints(named("_sizes"), images.sizes.from(2))
      .set_index(named("_channels"), images.sizes[1] / groups);
}

int64_t widest_channel_vector(const View& images, int64_t groups, int64_t multiple) {
  int64_t width =
      std::gcd(std::gcd(images.sizes[1] / groups, multiple), max_vector_width(images.dtype));
  while (width > 1 && !images.has_aligned_vectors(1, width)) width /= 2;
  return width;
}

}  // namespace pumice::ops
