// The tile scheduler: maps a workgroup to its output tile and, with split-K, to its range of K.

// These must match LoadMode in operand.h.
#define VECTOR_ALONG_K 0
#define VECTOR_ALONG_MN 1
#define SCALAR_ALONG_K 2
#define SCALAR_ALONG_MN 3

// The number of an operand's elements in a 16-byte vector.
#define VECTOR_WIDTH (16 / a_BYTES)

// Workgroup swizzling (grouped ordering): tiles are taken down a band of this many before moving
// along N, so that workgroups that run at the same time share their operands in the L2 cache.
const uint BAND_TILES = 8;

struct Tile {
  index_t batch;
  index_t output_batch;  // batch * split_k + this workgroup's split
  index_t row;
  index_t column;
  index_t first_k;
  index_t end_k;
};

Tile find_tile() {
  Tile tile;
  tile.output_batch = group_index();
  const index_t number = take_remainder(tile.output_batch, args.tiles);
  tile.batch = tile.output_batch;
  tile.first_k = take_remainder(tile.batch, args.split_k) * args.k_per_split;
  tile.end_k = min(tile.first_k + args.k_per_split, args.k);

  const index_t row_tiles = (args.m + TILE_M - 1) / TILE_M;
  const index_t tiles_in_band = (args.n + TILE_N - 1) / TILE_N * BAND_TILES;
  const index_t band_top = number / tiles_in_band * BAND_TILES;
  const index_t band_height = min(row_tiles - band_top, BAND_TILES);
  const index_t in_band = number % tiles_in_band;
  tile.row = (band_top + in_band % band_height) * TILE_M;
  tile.column = in_band / band_height * TILE_N;
  return tile;
}
