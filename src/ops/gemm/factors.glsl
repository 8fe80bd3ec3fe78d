// Fetches both factors' tiles into registers, for the FMA and cooperative tiers.
#include "ops/gemm/tile.glsl"

#if WEIGHT_BITS
#include "ops/gemm/quantized.glsl"

uint pack_weights(float first, float second) {
#if defined(COMPUTES_float16) && HAS_FLOAT16
  return encode_float16_pair(vec2(first, second));
#else
  return PASTE(encode_, COMPUTE_DTYPE)(first) & 0xFFFFu | PASTE(encode_, COMPUTE_DTYPE)(second)
                                                              << 16;
#endif
}
#endif

uvec4 pack_lanes(uvec4 lanes[VECTOR_WIDTH]) {
#if a_BYTES == 8
  return uvec4(lanes[0].xy, lanes[1].xy);
#else
  uvec4 words = uvec4(0);
  UNROLLED(lane, VECTOR_WIDTH) words[lane * a_BYTES / 4] |= lanes[lane].x << lane * a_BYTES % 4 * 8;
  return words;
#endif
}

#define FACTOR a
#define FETCH a_FETCH
#define HAS_PATCHES a_HAS_PATCHES
#define TILE_LINES TILE_ROWS
#define BITS 0
#include "ops/gemm/factor.glsl"

#define FACTOR b
#define FETCH b_FETCH
#define HAS_PATCHES b_HAS_PATCHES
#define TILE_LINES TILE_COLUMNS
#define BITS WEIGHT_BITS
#include "ops/gemm/factor.glsl"

void start_factors(Tile tile) {
  start_a(tile.batch, tile.row, args.rows);
  start_b(tile.batch, tile.column, args.columns);
}

void fetch_tiles(index_t first_k, index_t end_k) {
  fetch_a(first_k, end_k);
  fetch_b(first_k, end_k);
}
