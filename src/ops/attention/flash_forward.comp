// The FlashAttention forward pass. A workgroup takes a tile of queries and loops over tiles of
// keys, accumulating O = softmax(S) V with an online softmax. It also stores each query's logsumexp
// for the backward pass. flash_common.glsl describes the tiling.
#define SCORE_GEMMS 1
#define OUTPUTS 1
#include "ops/attention/flash_common.glsl"

float row_max[THREAD_ROWS];
float row_sum[THREAD_ROWS];  // partial: covers only this thread's columns

// Conditional rescaling: on matrix units, rescaling the accumulators costs as much as the GEMMs, so
// the row max is updated only when a score exceeds it by more than RESCALE_THRESHOLD.
#ifdef FRAGMENT_M
const float RESCALE_THRESHOLD = 3;
// lavapipe treats a subgroup barrier as a workgroup barrier. The rescale() of
// scores_in_shared_memory.glsl has such barriers, so there no subgroup may skip it.
#define ANY_THREAD(has_risen) \
  (IS_SOFTWARE != 0 && LAYOUT_THREADS_PER_ROW == 0 || subgroupAny(has_risen))
#else
const float RESCALE_THRESHOLD = 0;
#define ANY_THREAD
#endif

#if DEFERS_SCALE
float scaled(float score) { return score * args.scale; }

// Folds the softmax scale into the multiplication by log2(e) that exp2 needs anyway.
float scaled_shifted_exp(float score, float maximum) {
  precise float difference = score - maximum;
  return exp2(difference * (args.scale * MATH_LOG2_E));
}
#else
#define scaled(score) (score)
#define scaled_shifted_exp shifted_exp
#endif

void update_row_max(ThreadTile scores) {
  float new_max[THREAD_ROWS];
  bool has_risen = false;
  UNROLLED(i, THREAD_ROWS) {
    float tile_max = scores[i][0];
    UNROLLED(j, THREAD_COLUMNS - 1) tile_max = max(tile_max, scores[i][j + 1]);
    tile_max = row_reduce(tile_max, true);
    const bool rises = scaled(tile_max - row_max[i]) > RESCALE_THRESHOLD;
    new_max[i] = rises ? tile_max : row_max[i];
    has_risen = has_risen || rises;
  }
  if (!ANY_THREAD(has_risen)) return;
  float factors[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) {
    factors[i] = scaled_shifted_exp(row_max[i], new_max[i]);
    row_sum[i] *= factors[i];
  }
  row_max = new_max;
  rescale(factors);
}

void process_tile() {
  ThreadTile scores;
  compute_scores(scores);
  update_row_max(scores);
  // The scores become unnormalised probabilities in place; main() divides by the row sum.
  FOR_THREAD_TILE(i, j) {
    scores[i][j] = scaled_shifted_exp(scores[i][j], row_max[i]);
    row_sum[i] += scores[i][j];
  }
  apply_dropout(scores);
  output_gemm(0, scores, 1);
}

void main() {
  select_rows();
  first_column = 0;
  const index_t end = columns_end();
  begin_columns(end);
  begin_rows();
  UNROLLED(i, THREAD_ROWS) {
    row_max[i] = LOWEST_FINITE;
    row_sum[i] = 0;
  }

  do {
    barrier();
    tile_to_shared(end);
    draw_dropout();
    barrier();
    process_tile();
    first_column += COLUMNS;
  } while (first_column < end);

  float factors[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) {
    const float full_row_sum = row_reduce(row_sum[i], false);
    const index_t query = first_row + thread_row(i);
    if (thread_column(0) == 0 && query < args.queries) {
      store(logsumexp, query_index(query), logsumexp_of(full_row_sum, scaled(row_max[i])));
    }
    factors[i] = normaliser_of(full_row_sum);
  }
  rescale(factors);
  store_accumulators(0, dropout_scale());
}
