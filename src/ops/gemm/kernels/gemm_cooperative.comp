// Tiled GEMM on matrix units (tensor cores), through VK_KHR_cooperative_matrix. A workgroup
// computes TILE_M x TILE_N outputs from k-tiles staged in shared memory. A subgroup tile is
// SUBTILE_M x SUBTILE_N, made of fragments of the device's MMA shape. With sliced K, K_SLICES
// subgroups compute the same subgroup tile, each from its own slice of every k-tile.
#include "ops/core/matrix_units/matrix_units.glsl"

// These must match Staging in config.h.
#define AS_LOADED 0
#define K_MAJOR 1
#define DPAS 2

#if STAGING == AS_LOADED
#define MAX_BLOCK_DEPTH 1
#else
#define MAX_BLOCK_DEPTH 8
#endif

#include "ops/gemm/epilogue/epilogue.glsl"
#include "ops/gemm/kernels/main_loop.glsl"
#include "ops/gemm/operands/prefetch.glsl"

const uint FRAGMENTS_M = SUBTILE_M / FRAGMENT_M;
const uint FRAGMENTS_N = SUBTILE_N / FRAGMENT_N;
const uint K_STEPS = TILE_K / K_SLICES / FRAGMENT_K;
const uint SUBGROUP_TILES = THREADS / SUBGROUP_SIZE / K_SLICES;

uint k_slice() { return K_SLICES > 1 ? gl_SubgroupID / SUBGROUP_TILES : 0; }
uint subgroup_tile() { return K_SLICES > 1 ? gl_SubgroupID % SUBGROUP_TILES : gl_SubgroupID; }
uint subgroup_tile_row() { return subgroup_tile() / (TILE_N / SUBTILE_N) * SUBTILE_M; }
uint subgroup_tile_column() { return subgroup_tile() % (TILE_N / SUBTILE_N) * SUBTILE_N; }

#include "ops/gemm/kernels/gemm_cooperative_stage.glsl"

// There are two sets of fragments: for double buffering, or for BF16x3's high and low parts.
FragmentA a_fragments[2][FRAGMENTS_M];
FragmentB b_fragments[2][FRAGMENTS_N];
Sums accumulators[FRAGMENTS_M][FRAGMENTS_N];

uint first_cell_of_a, first_cell_of_b;  // where this subgroup's fragments start

#if STAGING == DPAS
#include "ops/gemm/kernels/gemm_cooperative_dpas.glsl"
#else
void load_fragments(uint set, uint step) {
  const int A_LAYOUT = IS_MN_MAJOR_a ? BY_COLUMNS : BY_ROWS;
  const int B_LAYOUT = IS_MN_MAJOR_b ? BY_ROWS : BY_COLUMNS;
  const uint plane = IS_BF16X3 * set * PLANE_CELLS;
  UNROLLED(i, FRAGMENTS_M) {
    const uint cell = plane + cell_of_a(uvec2(i * FRAGMENT_M, step * FRAGMENT_K));
    coopMatLoad(a_fragments[set][i], cells, first_cell_of_a + cell, PITCH_a, A_LAYOUT);
  }
  UNROLLED(j, FRAGMENTS_N) {
    const uint cell = plane + cell_of_b(uvec2(j * FRAGMENT_N, step * FRAGMENT_K));
    coopMatLoad(b_fragments[set][j], cells, first_cell_of_b + cell, PITCH_b, B_LAYOUT);
  }
}

void mma(uint set_of_a, uint set_of_b) {
  UNROLLED(i, FRAGMENTS_M) {
    UNROLLED(j, FRAGMENTS_N) {
      accumulators[i][j] =
          coopMatMulAdd(a_fragments[set_of_a][i], b_fragments[set_of_b][j], accumulators[i][j]);
    }
  }
}

void multiply_step(uint step) {
  load_fragments(0, step);
#if IS_BF16X3
  load_fragments(1, step);
  mma(0, 1);
  mma(1, 0);
#endif
  mma(0, 0);
}
#endif

#if IS_PIPELINED
// Software pipelining: a k-tile's last MMA step is held back, to overlap with loading the first
// fragments of the next k-tile.
void main_loop(Tile tile) {
  prefetch_k_tile(tile.first_k, tile.end_k);
  stage_k_tile();
  prefetch_k_tile(tile.first_k + TILE_K, tile.end_k);
  barrier();
  load_fragments(0, 0);
  index_t k = tile.first_k;
  [[dont_unroll]] do {
    UNROLLED(step, K_STEPS - 1) {
      load_fragments((step + 1) % 2, step + 1);
      mma(step % 2, step % 2);
    }
    k += TILE_K;
    barrier();
    stage_k_tile();
    barrier();
    prefetch_k_tile(k + TILE_K, tile.end_k);
    load_fragments(0, 0);
    mma(1, 1);
  } while (k < tile.end_k);
}
#else
void main_loop(Tile tile) {
  PREFETCH(tile.first_k, tile.end_k);
  [[dont_unroll]] for (index_t k = tile.first_k; k < tile.end_k; k += TILE_K) {
    FETCH(k, tile.end_k);
    barrier();
    stage_k_tile();
    barrier();
    PREFETCH(k + TILE_K, tile.end_k);
    FOR_EACH_STEP(step, K_STEPS) multiply_step(step);
  }
}
#endif

#include "ops/gemm/kernels/gemm_cooperative_store.glsl"
#if IS_SCALED
#include "ops/gemm/scaling/unscale.glsl"
#endif

void main() {
  const Tile tile = find_tile();
#ifdef OFFSETS_ALONG_M
  END_ROW = tile.end_row;
  if (tile.row >= END_ROW) return;
#endif
  const uint first_k = k_slice() * K_STEPS * FRAGMENT_K;
  first_cell_of_a = cell_of_a(uvec2(subgroup_tile_row(), first_k));
  first_cell_of_b = CELLS_a + cell_of_b(uvec2(subgroup_tile_column(), first_k));
  UNROLLED(i, FRAGMENTS_M) {
    UNROLLED(j, FRAGMENTS_N) accumulators[i][j] = Sums(0);
  }
  start_operands(tile);
#if IS_SCALED
  load_row_scales(tile);
#endif
  main_loop(tile);

  barrier();
  [[dont_unroll]] for (uint strip = 0; strip < FRAGMENTS_M; ++strip) {
    stage_strip(strip);
#if IS_SCALED
    unscale_strip(tile, strip);
#endif
    store_strip(tile.output_batch, tile.row + subgroup_tile_row() + strip * FRAGMENT_M,
                tile.column + subgroup_tile_column());
  }
}
