// Register-tiled GEMM on FMA instructions (SIMT), for when matrix units cannot be used. A workgroup
// computes TILE_M x TILE_N outputs from k-tiles staged in shared memory. A thread tile is SUBTILE_M
// x SUBTILE_N, made of 4 x 4 blocks that are spread evenly over the workgroup's tile.
#include "ops/gemm/kernels/gemm_fma_arithmetic.glsl"

#define MAX_BLOCK_DEPTH K_PER_ITEM
#include "ops/gemm/epilogue/epilogue.glsl"
#include "ops/gemm/kernels/main_loop.glsl"
#include "ops/gemm/operands/prefetch.glsl"

const uint BLOCKS_M = SUBTILE_M / 4;
const uint BLOCKS_N = SUBTILE_N / 4;
const uint THREADS_M = TILE_M / SUBTILE_M;
const uint THREADS_N = TILE_N / SUBTILE_N;
const uint K_STEPS = TILE_K / K_PER_ITEM;

// Double buffering fills one buffer while the other may still be read, which saves a barrier.
const uint BUFFERS = 1 + IS_PIPELINED;

// The tiles are indexed by k, then by mn. The padding avoids bank conflicts in transposing stores.
shared Item4 shared_a[BUFFERS * K_STEPS][TILE_M / 4 + 1];
shared Item4 shared_b[BUFFERS * K_STEPS][TILE_N / 4 + 1];

Sum sums[SUBTILE_M][SUBTILE_N];

// Every 32 threads cover 4 blocks of M by 8 of N, in the order that reads shared memory fastest.
// In a narrower tile they cover whole rows.
uvec2 first_block() {
  const uint thread = gl_LocalInvocationID.x;
#if TILE_N / SUBTILE_N < 8
  return uvec2(thread / THREADS_N, thread % THREADS_N);
#else
  const uint cluster = thread / 32;
  return uvec2(cluster / (THREADS_N / 8) * 4 + thread / 16 % 2 * 2 + thread % 2,
               cluster % (THREADS_N / 8) * 8 + thread / 2 % 8);
#endif
}

#if K_PER_ITEM == 1
#define ITEM_ALONG_K(operand, slot, i) PASTE(lane_, operand)(slot, i)
#define ITEM_ALONG_MN(operand, slot, i) PASTE(lane_, operand)(slot, i)
#else
#define ITEM_ALONG_K(operand, slot, i) PASTE(words_, operand)(slot)[i]
#define ITEM_ALONG_MN(operand, slot, i) PASTE(word_along_k_, operand)(slot, i)
#endif

#define STAGE(operand, tiles)                                                   \
  UNROLLED(slot, PASTE(SLOTS_, operand)) {                                      \
    if (!PASTE(has_slot_, operand)(slot)) break;                                \
    const uvec2 own = PASTE(coord_of_thread_, operand)();                       \
    const uvec2 more = PASTE(offset_of_slot_, operand)(slot);                   \
    const uint step = first_step + own.y / K_PER_ITEM + more.y / K_PER_ITEM;    \
    const uint block = own.x / 4 + more.x / 4;                                  \
    if (PASTE(operand, _LOAD_MODE) != VECTOR_ALONG_MN) {                        \
      UNROLLED(i, VECTOR_WIDTH / K_PER_ITEM) {                                  \
        tiles[step + i][block][own.x % 4] = ITEM_ALONG_K(operand, slot, i);     \
      }                                                                         \
    } else if (slot % K_PER_ITEM == 0) {                                        \
      UNROLLED(i, VECTOR_WIDTH) {                                               \
        const uint in_block = VECTOR_WIDTH >= 4 ? i % 4 : own.x % 4 + i;        \
        tiles[step][block + i / 4][in_block] = ITEM_ALONG_MN(operand, slot, i); \
      }                                                                         \
    }                                                                           \
  }

// B goes first, here and below: NVIDIA's compiler then makes a loop that is a twentieth faster.
void stage_k_tile(uint first_step) {
  decode_b();
  STAGE(b, shared_b)
  STAGE(a, shared_a)
}

// Odd rows go backwards (serpentine order), so that each FMA reuses a register of the one before.
void multiply_k_tile(uint first_step) {
  const uvec2 first = first_block();
  FOR_EACH_STEP(step, K_STEPS) {
    Item4 a_items[BLOCKS_M], b_items[BLOCKS_N];
    UNROLLED(j, BLOCKS_N) b_items[j] = shared_b[first_step + step][first.y + j * THREADS_N];
    UNROLLED(i, BLOCKS_M) a_items[i] = shared_a[first_step + step][first.x + i * THREADS_M];
    UNROLLED(pass, PASSES) {
      UNROLLED(i, SUBTILE_M) {
        UNROLLED(column, SUBTILE_N) {
          const uint j = i % 2 == 0 ? column : SUBTILE_N - 1 - column;
          multiply_add(a_items[i / 4][i % 4], b_items[j / 4][j % 4], pass, sums[i][j]);
        }
      }
    }
  }
}

uint buffer_step = 0;

// Sums the k-tiles from first_k to stop_k.
void sum_range(index_t first_k, index_t stop_k, index_t end_k) {
  UNROLLED(i, SUBTILE_M) {
    UNROLLED(j, SUBTILE_N) sums[i][j] = Sum(0);
  }
  [[dont_unroll]] for (index_t k = first_k; k < stop_k; k += TILE_K) {
    FETCH(k, end_k);
    if (BUFFERS == 1) barrier();
    stage_k_tile(buffer_step);
    barrier();
    PREFETCH(k + TILE_K, end_k);
    multiply_k_tile(buffer_step);
    buffer_step ^= IS_PIPELINED * K_STEPS;
  }
}

#if ARITHMETIC == FLOAT16_SUMS
// A long float16 sum would stop growing, so it is added to a float32 total after this many k.
const uint FLOAT16_SUM_K = 256;

float totals[SUBTILE_M][SUBTILE_N];

void main_loop(Tile tile) {
  UNROLLED(i, SUBTILE_M) {
    UNROLLED(j, SUBTILE_N) totals[i][j] = 0;
  }
  [[dont_unroll]] for (index_t k = tile.first_k; k < tile.end_k; k += FLOAT16_SUM_K) {
    sum_range(k, min(k + FLOAT16_SUM_K, tile.end_k), tile.end_k);
    UNROLLED(i, SUBTILE_M) {
      UNROLLED(j, SUBTILE_N) totals[i][j] += float(sums[i][j].x + sums[i][j].y);
    }
  }
}
#else
#define totals sums

void main_loop(Tile tile) { sum_range(tile.first_k, tile.end_k, tile.end_k); }
#endif

#include "ops/gemm/kernels/gemm_fma_store.glsl"

void main() {
  const Tile tile = find_tile();
#ifdef OFFSETS_ALONG_M
  END_ROW = tile.end_row;
  if (tile.row >= END_ROW) return;
#endif
  start_operands(tile);
  PREFETCH(tile.first_k, tile.end_k);
  main_loop(tile);

  store_tile(tile);
}
