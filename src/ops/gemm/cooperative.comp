// The matrix engine on VK_KHR_cooperative_matrix. A workgroup makes a tile, and a subgroup
// PART_ROWS by PART_COLUMNS of it, as fragments of the shape that the device's matrix units take.
// Subgroups in different LAYERS make the same part, each from its own share of the depth.
#include "ops/core/matrix_units/matrix_units.glsl"

#include "ops/gemm/epilogue.glsl"
#include "ops/gemm/factors.glsl"

const uint FRAGMENTS_DOWN = PART_ROWS / FRAGMENT_M;
const uint FRAGMENTS_ACROSS = PART_COLUMNS / FRAGMENT_N;
const uint STEPS = TILE_DEPTH / LAYERS / FRAGMENT_K;
const uint PARTS = THREADS / SUBGROUP_SIZE / LAYERS;

// A cell of shared memory holds a run, in 16 bits. float32 is kept IN_PAIRS of bfloat16: its high
// bits in one plane of cells, and what they leave over in a second.
#if IN_PAIRS
#define Cell uvec2
#else
#define Cell uvec4
#endif
const uint PLANES = 1 + IN_PAIRS;
const uint CELL_WORDS = VECTOR_WIDTH / 2;

// Tiles keep their runs the way they were fetched. Pitches count cells, and are an odd multiple of
// 16 bytes so that a fragment's rows fall in different banks.
const bool A_IS_BY_DEPTH = a_FETCH == RUNS_ALONG_LINES;
const bool B_IS_BY_DEPTH = b_FETCH == RUNS_ALONG_LINES;
const uint A_PITCH = ((A_IS_BY_DEPTH ? TILE_ROWS : TILE_DEPTH) + 8) / VECTOR_WIDTH;
const uint B_PITCH = ((B_IS_BY_DEPTH ? TILE_COLUMNS : TILE_DEPTH) + 8) / VECTOR_WIDTH;
const uint A_CELLS = A_PITCH * (A_IS_BY_DEPTH ? TILE_DEPTH : TILE_ROWS);
const uint PLANE_CELLS = A_CELLS + B_PITCH * (B_IS_BY_DEPTH ? TILE_DEPTH : TILE_COLUMNS);
const int A_LAYOUT = A_IS_BY_DEPTH ? BY_COLUMNS : BY_ROWS;
const int B_LAYOUT = B_IS_BY_DEPTH ? BY_ROWS : BY_COLUMNS;

// Afterwards, the same memory carries a strip of each subgroup's sums to the threads.
const uint STRIP_PITCH = (PART_COLUMNS + 8) / CELL_WORDS;
const uint STRIP_CELLS = STRIP_PITCH * FRAGMENT_M;

shared Cell cells[max(PLANES * PLANE_CELLS, PARTS * LAYERS * STRIP_CELLS)];

// Two sets: for two steps of a pipeline, or for the two planes.
FragmentA down[2][FRAGMENTS_DOWN];
FragmentB across[2][FRAGMENTS_ACROSS];
Sums sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS];

uint first_cell_of_a, first_cell_of_b;  // of the subgroup's fragments

uint cell_of_a(uvec2 at) {
  return A_IS_BY_DEPTH ? at.y * A_PITCH + at.x / VECTOR_WIDTH
                       : at.x * A_PITCH + at.y / VECTOR_WIDTH;
}

uint cell_of_b(uvec2 at) {
  return B_IS_BY_DEPTH ? at.y * B_PITCH + at.x / VECTOR_WIDTH
                       : at.x * B_PITCH + at.y / VECTOR_WIDTH;
}

uint layer() { return LAYERS > 1 ? gl_SubgroupID / PARTS : 0; }
uint part() { return LAYERS > 1 ? gl_SubgroupID % PARTS : gl_SubgroupID; }
uint part_row() { return part() / (TILE_COLUMNS / PART_COLUMNS) * PART_ROWS; }
uint part_column() { return part() % (TILE_COLUMNS / PART_COLUMNS) * PART_COLUMNS; }

#if IN_PAIRS
uvec2 upper_halves(uvec4 words) { return words.xz >> 16 | words.yw & 0xFFFF0000u; }

// The high part of an infinity is 1, so that it never meets a low part of 0 and makes a NaN.
void share_run(uint cell, uvec4 words) {
  const vec4 whole = uintBitsToFloat(words);
  const uvec4 high = mix(words & 0xFFFF0000u, words & 0xBF800000u, isinf(whole));
  const vec4 low = whole - uintBitsToFloat(high);
  cells[cell] = upper_halves(high);
  cells[PLANE_CELLS + cell] =
      upper_halves(floatBitsToUint(low) + mix(uvec4(0x8000), uvec4(0), isnan(low)));
}
#else
void share_run(uint cell, uvec4 words) { cells[cell] = words; }
#endif

void share_tiles() {
  const uint own_a = cell_of_a(place_a(gl_LocalInvocationID.x));
  const uint own_b = A_CELLS + cell_of_b(place_b(gl_LocalInvocationID.x));
  UNROLLED(slot, SLOTS_a) {
    if (has_slot_a(slot)) share_run(own_a + cell_of_a(place_a(slot * THREADS)), words_a(slot));
  }
  UNROLLED(slot, SLOTS_b) {
    if (has_slot_b(slot)) share_run(own_b + cell_of_b(place_b(slot * THREADS)), words_b(slot));
  }
}

void load_step(uint set, uint step) {
  const uint plane = IN_PAIRS * set * PLANE_CELLS;
  UNROLLED(i, FRAGMENTS_DOWN) {
    const uint cell = plane + cell_of_a(uvec2(i * FRAGMENT_M, step * FRAGMENT_K));
    coopMatLoad(down[set][i], cells, first_cell_of_a + cell, A_PITCH, A_LAYOUT);
  }
  UNROLLED(j, FRAGMENTS_ACROSS) {
    const uint cell = plane + cell_of_b(uvec2(j * FRAGMENT_N, step * FRAGMENT_K));
    coopMatLoad(across[set][j], cells, first_cell_of_b + cell, B_PITCH, B_LAYOUT);
  }
}

void multiply_sets(uint set_of_a, uint set_of_b) {
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(j, FRAGMENTS_ACROSS) {
      sums[i][j] = coopMatMulAdd(down[set_of_a][i], across[set_of_b][j], sums[i][j]);
    }
  }
}

// Either way, the next tiles are on their way into registers while these are multiplied.
#if IS_PIPELINED
// The last step is held back, to be multiplied while the next tiles' first is read.
void sum_over_depth(Tile tile) {
  fetch_tiles(tile.first_k, tile.end_k);
  share_tiles();
  fetch_tiles(tile.first_k + TILE_DEPTH, tile.end_k);
  barrier();
  load_step(0, 0);
  index_t k = tile.first_k;
  [[dont_unroll]] do {
    UNROLLED(step, STEPS - 1) {
      load_step((step + 1) % 2, step + 1);
      multiply_sets(step % 2, step % 2);
    }
    k += TILE_DEPTH;
    barrier();
    share_tiles();
    barrier();
    fetch_tiles(k + TILE_DEPTH, tile.end_k);
    load_step(0, 0);
    multiply_sets(1, 1);
  } while (k < tile.end_k);
}
#else
void sum_over_depth(Tile tile) {
  fetch_tiles(tile.first_k, tile.end_k);
  [[dont_unroll]] for (index_t k = tile.first_k; k < tile.end_k; k += TILE_DEPTH) {
    barrier();
    share_tiles();
    barrier();
    fetch_tiles(k + TILE_DEPTH, tile.end_k);
    UNROLLED(step, STEPS) {
      load_step(0, step);
#if IN_PAIRS
      load_step(1, step);
      multiply_sets(0, 1);
      multiply_sets(1, 0);
#endif
      multiply_sets(0, 0);
    }
  }
}
#endif

#include "ops/gemm/strips.glsl"

void main() {
  const Tile tile = find_tile();
  const uint first_k = layer() * STEPS * FRAGMENT_K;
  first_cell_of_a = cell_of_a(uvec2(part_row(), first_k));
  first_cell_of_b = A_CELLS + cell_of_b(uvec2(part_column(), first_k));
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(j, FRAGMENTS_ACROSS) sums[i][j] = Sums(0.0);
  }
  start_factors(tile);
  sum_over_depth(tile);

  barrier();
  [[dont_unroll]] for (uint strip = 0; strip < FRAGMENTS_DOWN; ++strip) {
    share_strip(strip);
    store_strip(tile.output_batch, tile.row + part_row() + strip * FRAGMENT_M,
                tile.column + part_column());
  }
}
