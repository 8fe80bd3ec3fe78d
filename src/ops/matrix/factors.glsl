// The loop over the depth that the FMA and cooperative tiers share. The next step's tiles are
// fetched into registers while this step's are multiplied from shared memory. A tier supplies:
void share_tiles();     // from fetched_a and fetched_b into shared memory
void multiply_tiles();  // from there into its sums

#include "ops/matrix/tile.glsl"

uvec4 pack_lanes(uvec4 lanes[RUN]) {
#if a_BYTES == 8
  return uvec4(lanes[0].xy, lanes[1].xy);
#else
  uvec4 words = uvec4(0);
  UNROLLED(lane, RUN) words[lane * a_BYTES / 4] |= lanes[lane].x << lane * a_BYTES % 4 * 8;
  return words;
#endif
}

#define FACTOR a
#define FETCH a_FETCH
#define HAS_PATCHES a_HAS_PATCHES
#define TILE_LINES TILE_ROWS
#include "ops/matrix/factor.glsl"

#define FACTOR b
#define FETCH b_FETCH
#define HAS_PATCHES b_HAS_PATCHES
#define TILE_LINES TILE_COLUMNS
#include "ops/matrix/factor.glsl"

void sum_over_depth(Tile tile) {
  start_a(tile.batch, tile.row, args.rows);
  start_b(tile.batch, tile.column, args.columns);
  fetch_a(tile.first_k, tile.end_k);
  fetch_b(tile.first_k, tile.end_k);
  for (index_t k = tile.first_k; k < tile.end_k; k += TILE_DEPTH) {
    // A second buffer would save this barrier, but loses more by halving the resident workgroups.
    barrier();
    share_tiles();
    barrier();
    fetch_a(k + TILE_DEPTH, tile.end_k);
    fetch_b(k + TILE_DEPTH, tile.end_k);
    multiply_tiles();
  }
}
