// Tiled GEMM on matrix units (tensor cores), through VK_KHR_cooperative_matrix. A workgroup
// computes TILE_M x TILE_N outputs from k-tiles staged in shared memory. A subgroup tile is
// SUBTILE_M x SUBTILE_N, made of fragments of the device's MMA shape. With sliced K, K_SLICES
// subgroups compute the same subgroup tile, each from its own slice of every k-tile.
#include "ops/core/matrix_units/matrix_units.glsl"

#include "ops/gemm/epilogue/epilogue.glsl"
#include "ops/gemm/operands/prefetch.glsl"

const uint FRAGMENTS_M = SUBTILE_M / FRAGMENT_M;
const uint FRAGMENTS_N = SUBTILE_N / FRAGMENT_N;
const uint K_STEPS = TILE_K / K_SLICES / FRAGMENT_K;
const uint SUBGROUP_TILES = THREADS / SUBGROUP_SIZE / K_SLICES;

// A cell of shared memory holds one loaded vector, as 16-bit elements. For BF16x3, a float32 is
// split into two bfloat16: the high parts go in one plane of cells, and the remainders in a second.
#if IS_BF16X3
#define Cell uvec2
#else
#define Cell uvec4
#endif
const uint PLANES = 1 + IS_BF16X3;
const uint CELL_WORDS = VECTOR_WIDTH / 2;

// A tile keeps the orientation in which it was loaded. Pitches count cells, and are an odd multiple
// of 16 bytes so that a fragment's rows fall in different banks.
const bool A_IS_M_MAJOR = a_LOAD_MODE == VECTOR_ALONG_MN;
const bool B_IS_N_MAJOR = b_LOAD_MODE == VECTOR_ALONG_MN;
const uint A_PITCH = ((A_IS_M_MAJOR ? TILE_M : TILE_K) + 8) / VECTOR_WIDTH;
const uint B_PITCH = ((B_IS_N_MAJOR ? TILE_N : TILE_K) + 8) / VECTOR_WIDTH;
const uint A_CELLS = A_PITCH * (A_IS_M_MAJOR ? TILE_K : TILE_M);
const uint PLANE_CELLS = A_CELLS + B_PITCH * (B_IS_N_MAJOR ? TILE_K : TILE_N);
const int A_LAYOUT = A_IS_M_MAJOR ? BY_COLUMNS : BY_ROWS;
const int B_LAYOUT = B_IS_N_MAJOR ? BY_ROWS : BY_COLUMNS;

// The epilogue reuses the shared memory, for one strip (a row of fragments) of each subgroup tile.
const uint STRIP_PITCH = (SUBTILE_N + 8) / CELL_WORDS;
const uint STRIP_CELLS = STRIP_PITCH * FRAGMENT_M;

shared Cell cells[max(PLANES * PLANE_CELLS, SUBGROUP_TILES * K_SLICES * STRIP_CELLS)];

// There are two sets of fragments: for double buffering, or for BF16x3's high and low parts.
FragmentA a_fragments[2][FRAGMENTS_M];
FragmentB b_fragments[2][FRAGMENTS_N];
Sums accumulators[FRAGMENTS_M][FRAGMENTS_N];

uint first_cell_of_a, first_cell_of_b;  // where this subgroup's fragments start

uint cell_of_a(uvec2 at) {
  return A_IS_M_MAJOR ? at.y * A_PITCH + at.x / VECTOR_WIDTH : at.x * A_PITCH + at.y / VECTOR_WIDTH;
}

uint cell_of_b(uvec2 at) {
  return B_IS_N_MAJOR ? at.y * B_PITCH + at.x / VECTOR_WIDTH : at.x * B_PITCH + at.y / VECTOR_WIDTH;
}

uint k_slice() { return K_SLICES > 1 ? gl_SubgroupID / SUBGROUP_TILES : 0; }
uint subgroup_tile() { return K_SLICES > 1 ? gl_SubgroupID % SUBGROUP_TILES : gl_SubgroupID; }
uint subgroup_tile_row() { return subgroup_tile() / (TILE_N / SUBTILE_N) * SUBTILE_M; }
uint subgroup_tile_column() { return subgroup_tile() % (TILE_N / SUBTILE_N) * SUBTILE_N; }

#if IS_BF16X3
uvec2 upper_halves(uvec4 words) { return words.xz >> 16 | words.yw & 0xFFFF0000u; }

// The high part of an infinity is 1, so that it never meets a low part of 0 and makes a NaN.
void stage_vector(uint cell, uvec4 words) {
  const vec4 whole = uintBitsToFloat(words);
  const uvec4 high = mix(words & 0xFFFF0000u, words & 0xBF800000u, isinf(whole));
  const vec4 low = whole - uintBitsToFloat(high);
  cells[cell] = upper_halves(high);
  cells[PLANE_CELLS + cell] =
      upper_halves(floatBitsToUint(low) + mix(uvec4(0x8000), uvec4(0), isnan(low)));
}
#else
void stage_vector(uint cell, uvec4 words) { cells[cell] = words; }
#endif

void stage_k_tile() {
  const uint own_a = cell_of_a(coord_a(gl_LocalInvocationID.x));
  const uint own_b = A_CELLS + cell_of_b(coord_b(gl_LocalInvocationID.x));
  UNROLLED(slot, SLOTS_a) {
    if (has_slot_a(slot)) stage_vector(own_a + cell_of_a(coord_a(slot * THREADS)), words_a(slot));
  }
  UNROLLED(slot, SLOTS_b) {
    if (has_slot_b(slot)) stage_vector(own_b + cell_of_b(coord_b(slot * THREADS)), words_b(slot));
  }
}

void load_fragments(uint set, uint step) {
  const uint plane = IS_BF16X3 * set * PLANE_CELLS;
  UNROLLED(i, FRAGMENTS_M) {
    const uint cell = plane + cell_of_a(uvec2(i * FRAGMENT_M, step * FRAGMENT_K));
    coopMatLoad(a_fragments[set][i], cells, first_cell_of_a + cell, A_PITCH, A_LAYOUT);
  }
  UNROLLED(j, FRAGMENTS_N) {
    const uint cell = plane + cell_of_b(uvec2(j * FRAGMENT_N, step * FRAGMENT_K));
    coopMatLoad(b_fragments[set][j], cells, first_cell_of_b + cell, B_PITCH, B_LAYOUT);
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

// Both main loops prefetch the next k-tile into registers while they multiply the current one.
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
  prefetch_k_tile(tile.first_k, tile.end_k);
  [[dont_unroll]] for (index_t k = tile.first_k; k < tile.end_k; k += TILE_K) {
    barrier();
    stage_k_tile();
    barrier();
    prefetch_k_tile(k + TILE_K, tile.end_k);
    UNROLLED(step, K_STEPS) {
      load_fragments(0, step);
#if IS_BF16X3
      load_fragments(1, step);
      mma(0, 1);
      mma(1, 0);
#endif
      mma(0, 0);
    }
  }
}
#endif

#include "ops/gemm/kernels/gemm_cooperative_store.glsl"

void main() {
  const Tile tile = find_tile();
  const uint first_k = k_slice() * K_STEPS * FRAGMENT_K;
  first_cell_of_a = cell_of_a(uvec2(subgroup_tile_row(), first_k));
  first_cell_of_b = A_CELLS + cell_of_b(uvec2(subgroup_tile_column(), first_k));
  UNROLLED(i, FRAGMENTS_M) {
    UNROLLED(j, FRAGMENTS_N) accumulators[i][j] = Sums(0.0);
  }
  start_operands(tile);
  main_loop(tile);

  barrier();
  [[dont_unroll]] for (uint strip = 0; strip < FRAGMENTS_M; ++strip) {
    stage_strip(strip);
    store_strip(tile.output_batch, tile.row + subgroup_tile_row() + strip * FRAGMENT_M,
                tile.column + subgroup_tile_column());
  }
}
