// Register prefetch of A's and B's k-tiles, shared by the FMA and cooperative-matrix kernels.
// MAX_BLOCK_DEPTH is more than 1 if the kernel transposes operands that are loaded along MN.
#include "ops/gemm/kernels/tile_scheduler.glsl"
#include "ops/gemm/operands/guarded_load.glsl"

#ifdef BLOCK_BYTES
#include "ops/quantized/weights.glsl"
#if b_LOAD_MODE == VECTOR_ALONG_K
#define PERMUTES_K
#endif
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

// Takes the even bytes of two words in turn, or the odd ones.
uint interleave_bytes(uint first, uint second, uint parity) {
  const uint EVEN = 0x00FF00FFu;
  return parity == 0 ? first & EVEN | second << 8 & ~EVEN : first >> 8 & EVEN | second & ~EVEN;
}

#define OPERAND a
#define LOAD_MODE a_LOAD_MODE
#define IS_IM2COL a_IS_IM2COL
#define TILE_MN TILE_M
#ifdef a_IS_FUSED
#define IS_FUSED
#endif
#ifdef READS_COPY_OF_A
#define COPY a_copy
#endif
#include "ops/gemm/operands/tile_loader.glsl"

#define OPERAND b
#define LOAD_MODE b_LOAD_MODE
#define IS_IM2COL b_IS_IM2COL
#define TILE_MN TILE_N
#ifdef b_IS_FUSED
#define IS_FUSED
#endif
#ifdef READS_COPY_OF_B
#define COPY b_copy
#endif
#ifdef BLOCK_BYTES
#include "ops/gemm/operands/weight_loader.glsl"
#else
#include "ops/gemm/operands/tile_loader.glsl"
#endif

void start_operands(Tile tile) {
  start_a(tile.batch, tile.row, args.m);
  start_b(tile.batch_of_b, tile.column, args.n);
}

void prefetch_k_tile(index_t first_k, index_t end_k) {
  prefetch_a(first_k, end_k);
  prefetch_b(first_k, end_k);
}
