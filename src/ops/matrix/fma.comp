// The matrix engine without matrix units. A workgroup makes a tile, and a thread PART_ROWS by
// PART_COLUMNS of it, as blocks of 4 by 4 spread evenly over the tile.
#include "ops/matrix/epilogue.glsl"
#include "ops/matrix/factors.glsl"

const uint ROW_BLOCKS = PART_ROWS / 4;
const uint COLUMN_BLOCKS = PART_COLUMNS / 4;
const uint THREADS_DOWN = TILE_ROWS / PART_ROWS;
const uint THREADS_ACROSS = TILE_COLUMNS / PART_COLUMNS;

// Indexed by k, then by line. The extra entry spreads transposing stores over the banks.
shared T4 shared_a[TILE_DEPTH][TILE_ROWS / 4 + 1];
shared T4 shared_b[TILE_DEPTH][TILE_COLUMNS / 4 + 1];

T4 sums[PART_ROWS][COLUMN_BLOCKS];

// Each 32 threads cover 4 blocks down by 8 across, which reads the least shared memory.
uvec2 first_block() {
  const uint thread = gl_LocalInvocationID.x;
  const uint cluster = thread / 32;
  return uvec2(cluster / (THREADS_ACROSS / 8) * 4 + thread / 8 % 4,
               cluster % (THREADS_ACROSS / 8) * 8 + thread % 8);
}

#define SHARE(factor, tiles)                                                    \
  UNROLLED(slot, PASTE(SLOTS_, factor)) {                                       \
    if (!PASTE(has_slot_, factor)(slot)) break;                                 \
    const uvec2 at = PASTE(place_, factor)(slot);                               \
    UNROLLED(lane, RUN) {                                                       \
      const T value = decode_lane(factor, PASTE(fetched_, factor)[slot], lane); \
      if (PASTE(factor, _FETCH) != RUNS_ALONG_LINES) {                          \
        tiles[at.y + lane][at.x / 4][at.x % 4] = value;                         \
      } else if (RUN >= 4) {                                                    \
        tiles[at.y][at.x / 4 + lane / 4][lane % 4] = value;                     \
      } else {                                                                  \
        tiles[at.y][at.x / 4][at.x % 4 + lane] = value;                         \
      }                                                                         \
    }                                                                           \
  }

void share_tiles() {
  SHARE(a, shared_a)
  SHARE(b, shared_b)
}

void multiply_tiles() {
  const uvec2 first = first_block();
  UNROLLED(k, TILE_DEPTH) {
    T4 down[ROW_BLOCKS], across[COLUMN_BLOCKS];
    UNROLLED(i, ROW_BLOCKS) down[i] = shared_a[k][first.x + i * THREADS_DOWN];
    UNROLLED(j, COLUMN_BLOCKS) across[j] = shared_b[k][first.y + j * THREADS_ACROSS];
    UNROLLED(i, PART_ROWS) {
      UNROLLED(j, COLUMN_BLOCKS) sums[i][j] += down[i / 4][i % 4] * across[j];
    }
  }
}

void main() {
  const Tile tile = find_tile();
  UNROLLED(i, PART_ROWS) {
    UNROLLED(j, COLUMN_BLOCKS) sums[i][j] = T4(0);
  }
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
