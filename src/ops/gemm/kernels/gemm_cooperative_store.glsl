// The shared-memory epilogue of gemm_cooperative.comp. Which thread holds which element of a
// fragment is unknown, so the accumulators go through shared memory, one strip (a row of fragments)
// at a time. The sliced-K reduction happens there too.
const uint VECTORS_PER_ROW = SUBTILE_N / OUTPUT_WIDTH;
const uint STRIP_VECTORS = FRAGMENT_M * VECTORS_PER_ROW;
const uint STRIP_THREADS = K_SLICES * SUBGROUP_SIZE;

// Unrolling lets the epilogue's loads overlap. It is limited because a fused epilogue may be long.
const uint THREAD_VECTORS = STRIP_VECTORS % STRIP_THREADS == 0 ? STRIP_VECTORS / STRIP_THREADS : 1;
const uint VECTORS_AT_ONCE = THREAD_VECTORS <= 5       ? THREAD_VECTORS
                             : THREAD_VECTORS % 4 == 0 ? 4
                             : THREAD_VECTORS % 2 == 0 ? 2
                                                       : 1;

#if T_IS_FLOAT
#define sum_from_bits uintBitsToFloat
#else
#define sum_from_bits int
#endif

void wait_for_k_slices() {
#if K_SLICES > 1
  barrier();
#else
  subgroupBarrier();
#endif
}

void stage_strip(uint strip) {
  wait_for_k_slices();
  UNROLLED(i, FRAGMENTS_M) {
    if (i != strip) continue;
    UNROLLED(j, FRAGMENTS_N) {
      const uint cell = gl_SubgroupID * STRIP_CELLS + j * FRAGMENT_N / CELL_WORDS;
      coopMatStore(accumulators[i][j], cells, cell, STRIP_PITCH, BY_ROWS);
    }
  }
  wait_for_k_slices();
}

// Returns the row (x) and the column (y) at which a vector starts within the strip.
uvec2 coord_in_strip(uint vector) {
  return uvec2(vector / VECTORS_PER_ROW, vector % VECTORS_PER_ROW * OUTPUT_WIDTH);
}

void reduce_k_slices(uvec2 at, out T values[OUTPUT_WIDTH]) {
  const uint first = subgroup_tile() * STRIP_CELLS + at.x * STRIP_PITCH + at.y / CELL_WORDS;
  UNROLLED(i, OUTPUT_WIDTH) {
    const uint word = (OUTPUT_WIDTH < CELL_WORDS ? at.y + i : i) % CELL_WORDS;
    values[i] = sum_from_bits(cells[first + i / CELL_WORDS][word]);
    UNROLLED(other, K_SLICES - 1) {
      const uint cell = first + (other + 1) * SUBGROUP_TILES * STRIP_CELLS + i / CELL_WORDS;
      values[i] += sum_from_bits(cells[cell][word]);
    }
  }
}

void store_strip(index_t batch, index_t first_row, index_t first_column) {
  const uint first_vector = k_slice() * SUBGROUP_SIZE + gl_SubgroupInvocationID;
  T values[OUTPUT_WIDTH];
#if STORES_VECTORS
  if (VECTORS_AT_ONCE > 1 && first_row + FRAGMENT_M <= END_ROW &&
      first_column + SUBTILE_N <= args.n) {
    [[dont_unroll]] for (uint vector = 0; vector < STRIP_VECTORS;
                         vector += VECTORS_AT_ONCE * STRIP_THREADS) {
      UNROLLED(i, VECTORS_AT_ONCE) {
        const uvec2 at = coord_in_strip(first_vector + vector + i * STRIP_THREADS);
        reduce_k_slices(at, values);
        store_whole_vector(batch, first_row + at.x, first_column + at.y, values);
      }
    }
    return;
  }
#endif
  [[dont_unroll]] for (uint vector = first_vector; vector < STRIP_VECTORS;
                       vector += STRIP_THREADS) {
    const uvec2 at = coord_in_strip(vector);
    reduce_k_slices(at, values);
    store_elements(batch, first_row + at.x, first_column + at.y, values);
  }
}
