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
  index_t batch_of_b;    // the same, except in a grouped GEMM
  index_t output_batch;  // batch * split_k + this workgroup's split
  index_t row;
  index_t column;
  index_t first_k;
  index_t end_k;
#ifdef OFFSETS_ALONG_M
  index_t end_row;  // of its group
#endif
};

#ifdef grouping_DTYPE
#include "ops/gemm/grouped/grouping.glsl"

// A tile that has no matrix gets no K, and so stores zeros.
void apply_grouping(inout Tile tile) {
#if defined(INDICES_OF_B)
  if (!find_batch_of_b(tile.batch, tile.batch_of_b)) tile.end_k = 0;
#elif defined(OFFSETS_ALONG_K)
  check_offsets();
  tile.first_k = begin_of_group(tile.batch);
  tile.end_k = max(end_of_group(tile.batch), tile.first_k);
#else
  // Each group's tiles start at its first row. One spare slot for each group is enough for that,
  // and saves a prefix sum of their numbers. A slot that is left over starts past its end_row.
  check_offsets();
  const index_t slot = tile.row / TILE_M;
  const index_t group = find_group(slot, TILE_M, 1);
  const index_t begin = begin_of_group(group);
  tile.row = begin + (slot - begin / TILE_M - group) * TILE_M;
  tile.end_row = end_of_group(group);
  if (group < args.batches_of_b) {
    tile.batch_of_b = group;
  } else {
    tile.end_k = 0;
  }
#endif
}
#endif

Tile find_tile() {
  Tile tile;
  tile.output_batch = group_index();
  const index_t number = take_remainder(tile.output_batch, args.tiles);
  tile.batch = tile.output_batch;
  tile.first_k = take_remainder(tile.batch, args.split_k) * args.k_per_split;
  tile.end_k = min(tile.first_k + args.k_per_split, args.k);
  tile.batch_of_b = tile.batch;

#ifdef OFFSETS_ALONG_M
  const index_t row_tiles = args.m / TILE_M + args.batches_of_b + 1;
#else
  const index_t row_tiles = (args.m + TILE_M - 1) / TILE_M;
#endif
  const index_t tiles_in_band = (args.n + TILE_N - 1) / TILE_N * BAND_TILES;
  const index_t band_top = number / tiles_in_band * BAND_TILES;
  const index_t band_height = min(row_tiles - band_top, BAND_TILES);
  const index_t in_band = number % tiles_in_band;
  tile.row = (band_top + in_band % band_height) * TILE_M;
  tile.column = in_band / band_height * TILE_N;
#ifdef grouping_DTYPE
  apply_grouping(tile);
#endif
  return tile;
}
