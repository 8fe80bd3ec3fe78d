// Numbers the tiles of a few-channel kernel. See image_tile.h.
#include "ops/convolution/cells.glsl"

// A tile's first cell.
struct Corner {
  index_t plane;
  uint row;
  uint column;
};

Corner corner_of(index_t tile) {
  const uint column = uint(take_remainder(tile, args.column_tiles));
  const uint row = uint(take_remainder(tile, args.row_tiles));
  return Corner(tile * TILE_PLANES, row * TILE_ROWS, column * TILE_COLUMNS);
}

// Returns a plane's depth, in cells, and leaves its image's number in `plane`.
uint take_depth(inout index_t plane) {
#if HAS_DEPTH
  return uint(take_remainder(plane, args.depth));
#else
  return 0;
#endif
}
