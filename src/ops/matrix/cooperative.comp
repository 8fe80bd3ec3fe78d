// The matrix engine on VK_KHR_cooperative_matrix. A workgroup makes a tile, and a subgroup
// PART_ROWS by PART_COLUMNS of it, as fragments of the shape that the device's matrix units take.
#include "ops/matrix/matrix_units.glsl"

#include "ops/matrix/epilogue.glsl"
#include "ops/matrix/factors.glsl"

#define FragmentA coopmat<Element, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_DEPTH, gl_MatrixUseA>
#define FragmentB \
  coopmat<Element, gl_ScopeSubgroup, FRAGMENT_DEPTH, FRAGMENT_COLUMNS, gl_MatrixUseB>
#define Sums \
  coopmat<float, gl_ScopeSubgroup, FRAGMENT_ROWS, FRAGMENT_COLUMNS, gl_MatrixUseAccumulator>

const uint FRAGMENTS_DOWN = PART_ROWS / FRAGMENT_ROWS;
const uint FRAGMENTS_ACROSS = PART_COLUMNS / FRAGMENT_COLUMNS;

// Shared memory keeps a tile's runs the way they were fetched. Pitches count runs, and are odd so
// that a fragment's rows fall in different banks.
const bool A_IS_BY_DEPTH = a_FETCH == RUNS_ALONG_LINES;
const bool B_IS_BY_DEPTH = b_FETCH == RUNS_ALONG_LINES;
const uint A_PITCH = (A_IS_BY_DEPTH ? TILE_ROWS : TILE_DEPTH) / RUN + 1;
const uint B_PITCH = (B_IS_BY_DEPTH ? TILE_COLUMNS : TILE_DEPTH) / RUN + 1;
const uint A_RUNS = A_PITCH * (A_IS_BY_DEPTH ? TILE_DEPTH : TILE_ROWS);
const uint B_RUNS = B_PITCH * (B_IS_BY_DEPTH ? TILE_DEPTH : TILE_COLUMNS);
const int A_LAYOUT =
    A_IS_BY_DEPTH ? gl_CooperativeMatrixLayoutColumnMajor : gl_CooperativeMatrixLayoutRowMajor;
const int B_LAYOUT =
    B_IS_BY_DEPTH ? gl_CooperativeMatrixLayoutRowMajor : gl_CooperativeMatrixLayoutColumnMajor;

// Afterwards, the same memory carries each subgroup's fragments of sums to its threads.
const uint SUMS_PITCH = PART_COLUMNS / 4 + 1;
const uint SUMS_RUNS = SUMS_PITCH * FRAGMENT_ROWS;

shared uvec4 runs[max(A_RUNS + B_RUNS, THREADS / SUBGROUP_SIZE * SUMS_RUNS)];

Sums sums[FRAGMENTS_DOWN][FRAGMENTS_ACROSS];

uint run_of_a(uint row, uint k) {
  return A_IS_BY_DEPTH ? k * A_PITCH + row / RUN : row * A_PITCH + k / RUN;
}

uint run_of_b(uint column, uint k) {
  return A_RUNS + (B_IS_BY_DEPTH ? k * B_PITCH + column / RUN : column * B_PITCH + k / RUN);
}

uint part_row() { return gl_SubgroupID / (TILE_COLUMNS / PART_COLUMNS) * PART_ROWS; }
uint part_column() { return gl_SubgroupID % (TILE_COLUMNS / PART_COLUMNS) * PART_COLUMNS; }

void share_tiles() {
  UNROLLED(slot, SLOTS_a) {
    if (has_slot_a(slot)) runs[run_of_a(place_a(slot).x, place_a(slot).y)] = fetched_a[slot];
  }
  UNROLLED(slot, SLOTS_b) {
    if (has_slot_b(slot)) runs[run_of_b(place_b(slot).x, place_b(slot).y)] = fetched_b[slot];
  }
}

void multiply_tiles() {
  const uint first_a = run_of_a(part_row(), 0);
  const uint first_b = run_of_b(part_column(), 0) - A_RUNS;
  UNROLLED(step, TILE_DEPTH / FRAGMENT_DEPTH) {
    const uint k = step * FRAGMENT_DEPTH;
    FragmentA down[FRAGMENTS_DOWN];
    UNROLLED(i, FRAGMENTS_DOWN) {
      coopMatLoad(down[i], runs, first_a + run_of_a(i * FRAGMENT_ROWS, k), A_PITCH, A_LAYOUT);
    }
    UNROLLED(j, FRAGMENTS_ACROSS) {
      FragmentB across;
      coopMatLoad(across, runs, first_b + run_of_b(j * FRAGMENT_COLUMNS, k), B_PITCH, B_LAYOUT);
      UNROLLED(i, FRAGMENTS_DOWN) sums[i][j] = coopMatMulAdd(down[i], across, sums[i][j]);
    }
  }
}

// Which thread holds which element of a fragment is unknown, so sums go through shared memory: a
// strip of fragments at a time. The loops are kept rolled, as the epilogue is long.
void store_strip(uint strip, index_t batch, index_t first_row, index_t first_column) {
  const uint RUNS_IN_ROW = PART_COLUMNS / OUTPUT_RUN;
  const uint start = gl_SubgroupID * SUMS_RUNS;
  subgroupBarrier();
  UNROLLED(i, FRAGMENTS_DOWN) {
    if (i != strip) continue;
    UNROLLED(j, FRAGMENTS_ACROSS) {
      coopMatStore(sums[i][j], runs, start + j * FRAGMENT_COLUMNS / 4, SUMS_PITCH,
                   gl_CooperativeMatrixLayoutRowMajor);
    }
  }
  subgroupBarrier();
  [[dont_unroll]] for (uint run = gl_SubgroupInvocationID; run < FRAGMENT_ROWS * RUNS_IN_ROW;
                       run += SUBGROUP_SIZE) {
    const uint row = run / RUNS_IN_ROW;
    const uint column = run % RUNS_IN_ROW * OUTPUT_RUN;
    float values[OUTPUT_RUN];
#if OUTPUT_RUN == 1
    values[0] = uintBitsToFloat(runs[start + row * SUMS_PITCH + column / 4][column % 4]);
#else
    UNROLLED(quad, OUTPUT_RUN / 4) {
      const vec4 four = uintBitsToFloat(runs[start + row * SUMS_PITCH + column / 4 + quad]);
      UNROLLED(i, 4) values[quad * 4 + i] = four[i];
    }
#endif
    store_sums(batch, first_row + strip * FRAGMENT_ROWS + row, first_column + column, values);
  }
}

void main() {
  const Tile tile = find_tile();
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(j, FRAGMENTS_ACROSS) sums[i][j] = Sums(0.0);
  }
  sum_over_depth(tile);

  barrier();
  [[dont_unroll]] for (uint strip = 0; strip < FRAGMENTS_DOWN; ++strip) {
    store_strip(strip, tile.output_batch, tile.row + part_row(), tile.column + part_column());
  }
}
