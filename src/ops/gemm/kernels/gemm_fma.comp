// Register-tiled GEMM on FMA instructions (SIMT), for when matrix units cannot be used. A workgroup
// computes TILE_M x TILE_N outputs from k-tiles staged in shared memory. A thread tile is SUBTILE_M
// x SUBTILE_N, made of 4 x 4 blocks that are spread evenly over the workgroup's tile.
#include "ops/gemm/epilogue/epilogue.glsl"
#include "ops/gemm/operands/prefetch.glsl"

const uint BLOCKS_M = SUBTILE_M / 4;
const uint BLOCKS_N = SUBTILE_N / 4;
const uint THREADS_M = TILE_M / SUBTILE_M;
const uint THREADS_N = TILE_N / SUBTILE_N;

// Double buffering fills one buffer while the other may still be read, which saves a barrier.
const uint BUFFERS = 1 + IS_PIPELINED;

// The tiles are indexed by k, then by mn. The padding avoids bank conflicts in transposing stores.
shared T4 shared_a[BUFFERS * TILE_K][TILE_M / 4 + 1];
shared T4 shared_b[BUFFERS * TILE_K][TILE_N / 4 + 1];

T4 accumulators[SUBTILE_M][BLOCKS_N];

// Every 32 threads cover 4 blocks of M by 8 of N, in the order that reads shared memory fastest.
uvec2 first_block() {
  const uint thread = gl_LocalInvocationID.x;
  const uint cluster = thread / 32;
  return uvec2(cluster / (THREADS_N / 8) * 4 + thread / 16 % 2 * 2 + thread % 2,
               cluster % (THREADS_N / 8) * 8 + thread / 2 % 8);
}

#define STAGE(operand, tiles)                                                \
  UNROLLED(slot, PASTE(SLOTS_, operand)) {                                   \
    if (!PASTE(has_slot_, operand)(slot)) break;                             \
    const uvec2 own = PASTE(coord_, operand)(gl_LocalInvocationID.x);        \
    const uvec2 more = PASTE(coord_, operand)(slot * THREADS);               \
    const uint k = first_k + own.y + more.y, block = own.x / 4 + more.x / 4; \
    UNROLLED(lane, VECTOR_WIDTH) {                                           \
      const T value = PASTE(lane_, operand)(slot, lane);                     \
      if (PASTE(operand, _LOAD_MODE) != VECTOR_ALONG_MN) {                   \
        tiles[k + lane][block][own.x % 4] = value;                           \
      } else if (VECTOR_WIDTH >= 4) {                                        \
        tiles[k][block + lane / 4][lane % 4] = value;                        \
      } else {                                                               \
        tiles[k][block][own.x % 4 + lane] = value;                           \
      }                                                                      \
    }                                                                        \
  }

void stage_k_tile(uint first_k) {
  STAGE(a, shared_a)
  STAGE(b, shared_b)
}

// Odd rows go backwards (serpentine order), so that each FMA reuses a register of the one before.
void multiply_k_tile(uint first_k) {
  const uvec2 first = first_block();
  UNROLLED(k, TILE_K) {
    T4 a_values[BLOCKS_M], b_values[BLOCKS_N];
    UNROLLED(i, BLOCKS_M) a_values[i] = shared_a[first_k + k][first.x + i * THREADS_M];
    UNROLLED(j, BLOCKS_N) b_values[j] = shared_b[first_k + k][first.y + j * THREADS_N];
    UNROLLED(i, SUBTILE_M) {
      UNROLLED(step, SUBTILE_N) {
        const uint j = i % 2 == 0 ? step : SUBTILE_N - 1 - step;
        accumulators[i][j / 4][j % 4] += a_values[i / 4][i % 4] * b_values[j / 4][j % 4];
      }
    }
  }
}

// The next k-tile is prefetched into registers while the current one is multiplied.
void main_loop(Tile tile) {
  prefetch_k_tile(tile.first_k, tile.end_k);
  uint buffer_k = 0;
  [[dont_unroll]] for (index_t k = tile.first_k; k < tile.end_k; k += TILE_K) {
    if (BUFFERS == 1) barrier();
    stage_k_tile(buffer_k);
    barrier();
    prefetch_k_tile(k + TILE_K, tile.end_k);
    multiply_k_tile(buffer_k);
    buffer_k ^= IS_PIPELINED * TILE_K;
  }
}

void main() {
  const Tile tile = find_tile();
  UNROLLED(i, SUBTILE_M) {
    UNROLLED(j, BLOCKS_N) accumulators[i][j] = T4(0);
  }
  start_operands(tile);
  main_loop(tile);

  const uvec2 first = first_block();
  UNROLLED(i, SUBTILE_M) {
    UNROLLED(j, BLOCKS_N) {
      const index_t row = tile.row + (first.x + i / 4 * THREADS_M) * 4 + i % 4;
      const index_t column = tile.column + (first.y + j * THREADS_N) * 4;
      const T4 block = accumulators[i][j];
      store_elements(tile.output_batch, row, column, T[4](block.x, block.y, block.z, block.w));
    }
  }
}
