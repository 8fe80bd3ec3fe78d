// The matrix engine without matrix units. A workgroup makes a tile, and a thread PART_ROWS by
// PART_COLUMNS of it, as blocks of 4 by 4 spread evenly over the tile.
#include "ops/gemm/epilogue.glsl"
#include "ops/gemm/factors.glsl"

const uint ROW_BLOCKS = PART_ROWS / 4;
const uint COLUMN_BLOCKS = PART_COLUMNS / 4;
const uint THREADS_DOWN = TILE_ROWS / PART_ROWS;
const uint THREADS_ACROSS = TILE_COLUMNS / PART_COLUMNS;

// A pipeline fills one buffer while the other may still be read, and so saves a barrier.
const uint BUFFERS = 1 + IS_PIPELINED;

// Indexed by k, then by line. The extra entry spreads transposing stores over the banks.
shared T4 shared_a[BUFFERS * TILE_DEPTH][TILE_ROWS / 4 + 1];
shared T4 shared_b[BUFFERS * TILE_DEPTH][TILE_COLUMNS / 4 + 1];

T4 sums[PART_ROWS][COLUMN_BLOCKS];

// Each 32 threads cover 4 blocks down by 8 across, in the order that reads shared memory fastest.
uvec2 first_block() {
  const uint thread = gl_LocalInvocationID.x;
  const uint cluster = thread / 32;
  return uvec2(cluster / (THREADS_ACROSS / 8) * 4 + thread / 16 % 2 * 2 + thread % 2,
               cluster % (THREADS_ACROSS / 8) * 8 + thread / 2 % 8);
}

#define SHARE(factor, tiles)                                                 \
  UNROLLED(slot, PASTE(SLOTS_, factor)) {                                    \
    if (!PASTE(has_slot_, factor)(slot)) break;                              \
    const uvec2 own = PASTE(place_, factor)(gl_LocalInvocationID.x);         \
    const uvec2 more = PASTE(place_, factor)(slot * THREADS);                \
    const uint k = first_k + own.y + more.y, block = own.x / 4 + more.x / 4; \
    UNROLLED(lane, VECTOR_WIDTH) {                                           \
      const T value = PASTE(lane_, factor)(slot, lane);                      \
      if (PASTE(factor, _FETCH) != RUNS_ALONG_LINES) {                       \
        tiles[k + lane][block][own.x % 4] = value;                           \
      } else if (VECTOR_WIDTH >= 4) {                                        \
        tiles[k][block + lane / 4][lane % 4] = value;                        \
      } else {                                                               \
        tiles[k][block][own.x % 4 + lane] = value;                           \
      }                                                                      \
    }                                                                        \
  }

void share_tiles(uint first_k) {
  SHARE(a, shared_a)
  SHARE(b, shared_b)
}

// Odd rows go backwards, so that each product shares a register with the one before it.
void multiply_tiles(uint first_k) {
  const uvec2 first = first_block();
  UNROLLED(k, TILE_DEPTH) {
    T4 down[ROW_BLOCKS], across[COLUMN_BLOCKS];
    UNROLLED(i, ROW_BLOCKS) down[i] = shared_a[first_k + k][first.x + i * THREADS_DOWN];
    UNROLLED(j, COLUMN_BLOCKS) across[j] = shared_b[first_k + k][first.y + j * THREADS_ACROSS];
    UNROLLED(i, PART_ROWS) {
      UNROLLED(step, PART_COLUMNS) {
        const uint j = i % 2 == 0 ? step : PART_COLUMNS - 1 - step;
        sums[i][j / 4][j % 4] += down[i / 4][i % 4] * across[j / 4][j % 4];
      }
    }
  }
}

// The next tiles are on their way into registers while these are multiplied.
void sum_over_depth(Tile tile) {
  fetch_tiles(tile.first_k, tile.end_k);
  uint in_shared = 0;
  [[dont_unroll]] for (index_t k = tile.first_k; k < tile.end_k; k += TILE_DEPTH) {
    if (BUFFERS == 1) barrier();
    share_tiles(in_shared);
    barrier();
    fetch_tiles(k + TILE_DEPTH, tile.end_k);
    multiply_tiles(in_shared);
    in_shared ^= IS_PIPELINED * TILE_DEPTH;
  }
}

void main() {
  const Tile tile = find_tile();
  UNROLLED(i, PART_ROWS) {
    UNROLLED(j, COLUMN_BLOCKS) sums[i][j] = T4(0);
  }
  start_factors(tile);
  sum_over_depth(tile);

  const uvec2 first = first_block();
  UNROLLED(i, PART_ROWS) {
    UNROLLED(j, COLUMN_BLOCKS) {
      const index_t row = tile.row + (first.x + i / 4 * THREADS_DOWN) * 4 + i % 4;
      const index_t column = tile.column + (first.y + j * THREADS_ACROSS) * 4;
      const T4 block = sums[i][j];
      store_sums(tile.output_batch, row, column, T[4](block.x, block.y, block.z, block.w));
    }
  }
}
