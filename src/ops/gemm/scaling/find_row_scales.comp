// Finds the scale of each row of a bfloat16 GEMM's operands, for each split of K. A workgroup reads
// TILE_M rows of A, or as many of B. The scales are [batch * split_k, m + n]. If the operand
// has a buffer for a scaled copy, the workgroup then reads those rows again and fills it in.
#define MAX_BLOCK_DEPTH 1
#include "ops/gemm/operands/prefetch.glsl"
#include "ops/gemm/scaling/row_scale.glsl"

const uint INFINITE_MAGNITUDE = 0x7F80;

// Magnitudes, as bits. The smallest is kept less 1, so that zeros wrap round and do not count.
shared uint row_largest[TILE_M], row_smallest[TILE_M];

// A thread's vectors along MN all cover the same rows. Any other vector is in a row of its own.
#define MEASURE(side, first_row, extent)                                                       \
  const bool IS_ALONG_MN = side##_LOAD_MODE == VECTOR_ALONG_MN;                                \
  const uint ROWS = IS_ALONG_MN ? VECTOR_WIDTH : SLOTS_##side;                                 \
  uint largest[ROWS], smallest[ROWS];                                                          \
  UNROLLED(i, ROWS) largest[i] = 0, smallest[i] = ~0u;                                         \
  start_##side(batch, first_row, extent);                                                      \
  [[dont_unroll]] for (index_t k = first_k; k < end_k; k += TILE_K) {                          \
    prefetch_##side(k, end_k);                                                                 \
    decode_##side();                                                                           \
    UNROLLED(slot, SLOTS_##side) {                                                             \
      const uvec4 words = words_##side(slot);                                                  \
      UNROLLED(lane, VECTOR_WIDTH) {                                                           \
        const uint magnitude = words[lane / 2] >> lane % 2 * 16 & 0x7FFF;                      \
        const uint i = IS_ALONG_MN ? lane : slot;                                              \
        largest[i] = max(largest[i], magnitude);                                               \
        smallest[i] = min(smallest[i], magnitude - 1);                                         \
      }                                                                                        \
    }                                                                                          \
  }                                                                                            \
  UNROLLED(i, ROWS) {                                                                          \
    const uint row = IS_ALONG_MN ? coord_of_thread_##side().x + i : coord_of_slot_##side(i).x; \
    atomicMax(row_largest[row], largest[i]);                                                   \
    atomicMin(row_smallest[row], smallest[i]);                                                 \
  }

#if defined(a_copy_DTYPE) || defined(b_copy_DTYPE)
#include "ops/gemm/scaling/scale.glsl"
#endif

// It goes backwards, since the last k-tiles are the likeliest to be still in the cache.
#define WRITE_COPY(side, first_row, extent)                                                        \
  if (thread < TILE_M) row_scales_##side[thread] = scale;                                          \
  barrier();                                                                                       \
  [[dont_unroll]] for (index_t left = (end_k - first_k + TILE_K - 1) / TILE_K; left > 0; --left) { \
    const index_t k = first_k + (left - 1) * TILE_K;                                               \
    prefetch_##side(k, end_k);                                                                     \
    UNROLLED(slot, SLOTS_##side) {                                                                 \
      const uvec2 at = coord_of_slot_##side(slot);                                                 \
      if (first_row + at.x >= extent || k + at.y >= end_k) continue;                               \
      store_words(side##_copy, offset_in_##side(rows_##side[slot], k + at.y), VECTOR_WIDTH,        \
                  scaled_words_##side(slot));                                                      \
    }                                                                                              \
  }

// The largest element goes to between 2^14 and 2^16, if a float32 factor can take it there.
uint scale_for(uint largest, uint smallest) {
  const int power = min(15 + 127 - int(largest >> 7) & ~1, 126);
  const bool underflows = int(smallest >> 7) - 127 + power < -14;
  const uint state = largest == 0 || largest > INFINITE_MAGNITUDE ? ROW_DECIDES
                     : underflows                                 ? ROW_UNDERFLOWS
                                                                  : ROW_IS_EXACT;
  return uint(power + 127) << 23 | state;
}

void main() {
  index_t output_batch = group_index();
  const index_t first_row = take_remainder(output_batch, args.tiles) * TILE_M;
  index_t batch = output_batch;
  index_t first_k = take_remainder(batch, args.split_k) * args.k_per_split;
  index_t end_k = min(first_k + args.k_per_split, args.k);
  const index_t padded_m = (args.m + TILE_M - 1) / TILE_M * TILE_M;
  const bool is_a = first_row < padded_m;
#if defined(OFFSETS_ALONG_M)
  if (is_a ? batch > 0 : begin_of_group(batch) >= end_of_group(batch)) return;
#elif defined(OFFSETS_ALONG_K)
  first_k = begin_of_group(batch);
  end_k = end_of_group(batch);
#elif defined(INDICES_OF_B)
  if (!is_a) find_batch_of_b(output_batch, batch);
#endif

  const uint thread = gl_LocalInvocationID.x;
  if (thread < TILE_M) row_largest[thread] = 0, row_smallest[thread] = ~0u;
  barrier();
  if (is_a) {
    MEASURE(a, first_row, args.m)
  } else {
    MEASURE(b, first_row - padded_m, args.n)
  }
  barrier();
  const uint scale = scale_for(row_largest[thread % TILE_M], row_smallest[thread % TILE_M] + 1);
  const index_t row = (is_a ? first_row : first_row - padded_m + args.m) + thread;
  if (thread < TILE_M && row < (is_a ? args.m : args.m + args.n)) {
    store(row_scales, output_batch * (args.m + args.n) + row, scale);
  }
#ifdef a_copy_DTYPE
  if (is_a) {
    WRITE_COPY(a, first_row, args.m)
  }
#endif
#ifdef b_copy_DTYPE
  if (!is_a) {
    WRITE_COPY(b, first_row - padded_m, args.n)
  }
#endif
}
