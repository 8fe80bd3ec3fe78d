// The variant of gemm_cooperative.glsl for a known fragment layout (see FragmentLayout). A thread
// tile is exactly the fragment elements that the thread holds, so scores and probabilities stay in
// registers between the two GEMMs.
#define THREADS_PER_ROW LAYOUT_THREADS_PER_ROW
#define ROW_THREAD_STRIDE 1

// A thread holds ELEMENT_ROWS x ELEMENT_COLUMNS elements of each fragment.
const uint ELEMENT_ROWS = FRAGMENT_M * THREADS_PER_ROW / SUBGROUP_SIZE;
const uint ELEMENT_COLUMNS = FRAGMENT_N / THREADS_PER_ROW;
const uint THREAD_ROWS = FRAGMENTS_DOWN * ELEMENT_ROWS;
const uint THREAD_COLUMNS = COLUMNS / THREADS_PER_ROW;
#define ThreadTile float[THREAD_ROWS][THREAD_COLUMNS]

uint thread_row(uint i) {
  return subgroup_row() + gl_SubgroupInvocationID / THREADS_PER_ROW +
         i * (SUBGROUP_SIZE / THREADS_PER_ROW);
}

uint thread_column(uint j) {
  return gl_SubgroupInvocationID % THREADS_PER_ROW * LAYOUT_VECTOR_WIDTH +
         (j / LAYOUT_VECTOR_WIDTH * THREADS_PER_ROW * LAYOUT_VECTOR_WIDTH +
          j % LAYOUT_VECTOR_WIDTH);
}

#define FOR_ELEMENTS(e) UNROLLED(e, ELEMENT_ROWS * ELEMENT_COLUMNS)
#define TILE_ELEMENT(i, j, e) \
  tile[i * ELEMENT_ROWS + e / ELEMENT_COLUMNS][j * ELEMENT_COLUMNS + e % ELEMENT_COLUMNS]

void score_gemm(uint gemm, out ThreadTile tile) {
  Sums score_fragments[FRAGMENTS_DOWN][COLUMNS / FRAGMENT_N];
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(j, COLUMNS / FRAGMENT_N) score_fragments[i][j] = Sums(0.0);
  }
  UNROLLED(k, HEAD_DIM / FRAGMENT_K) {
    UNROLLED(j, COLUMNS / FRAGMENT_N) {
      FragmentB columns;
      coopMatLoad(columns, smem, tile_index(gemm, j * FRAGMENT_N, k * FRAGMENT_K), TILE_PITCH,
                  BY_COLUMNS);
      UNROLLED(i, FRAGMENTS_DOWN)
        score_fragments[i][j] =
            coopMatMulAdd(row_fragments[gemm][i][k], columns, score_fragments[i][j]);
    }
  }
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(j, COLUMNS / FRAGMENT_N) {
      FOR_ELEMENTS(e) TILE_ELEMENT(i, j, e) = score_fragments[i][j][e];
    }
  }
}

void output_gemm(uint output_index, ThreadTile tile, uint gemm) {
  FragmentA a_fragments[FRAGMENTS_DOWN][COLUMNS / FRAGMENT_K];
  UNROLLED(i, FRAGMENTS_DOWN) {
    UNROLLED(k, COLUMNS / FRAGMENT_K) {
      FOR_ELEMENTS(e) a_fragments[i][k][e] = narrowed(TILE_ELEMENT(i, k, e));
    }
  }
  UNROLLED(k, COLUMNS / FRAGMENT_K) {
    UNROLLED(j, HEAD_DIM / FRAGMENT_N) {
      FragmentB columns;
      coopMatLoad(columns, smem, tile_index(gemm, k * FRAGMENT_K, j * FRAGMENT_N), TILE_PITCH,
                  BY_ROWS);
      UNROLLED(i, FRAGMENTS_DOWN) {
        accumulators[output_index][i][j] =
            coopMatMulAdd(a_fragments[i][k], columns, accumulators[output_index][i][j]);
      }
    }
  }
}

void rescale(float factors[THREAD_ROWS]) {
  UNROLLED(i, FRAGMENTS_DOWN) {
    Sums row_factors;
    FOR_ELEMENTS(e) row_factors[e] = factors[i * ELEMENT_ROWS + e / ELEMENT_COLUMNS];
    UNROLLED(j, HEAD_DIM / FRAGMENT_N) accumulators[0][i][j] = accumulators[0][i][j] * row_factors;
  }
}
