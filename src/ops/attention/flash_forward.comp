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
float scaled(float score) { return score * score_scale(); }

// Folds the softmax scale into the multiplication by log2(e) that exp2 needs anyway.
float scaled_shifted_exp(float score, float maximum) {
  precise float difference = score - maximum;
  return exp2(difference * (score_scale() * MATH_LOG2_E));
}
#else
#define scaled(score) (score)
#define scaled_shifted_exp shifted_exp
#endif

void update_row_max(ThreadTile scores) {
  float new_max[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) {
    new_max[i] = scores[i][0];
    UNROLLED(j, THREAD_COLUMNS - 1) new_max[i] = max(new_max[i], scores[i][j + 1]);
  }
  reduce_rows(new_max, true);
  bool has_risen = false;
  UNROLLED(i, THREAD_ROWS) {
    const bool rises = scaled(new_max[i] - row_max[i]) > RESCALE_THRESHOLD;
    new_max[i] = mix(row_max[i], new_max[i], rises);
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

// Stores a row's logsumexp, and returns its normaliser.
float finish_row(uint i) {
  const index_t query = first_row + thread_row(i);
  if (stores_statistics_of(query)) {
    store(logsumexp, query_index(query), logsumexp_of(row_sum[i], scaled(row_max[i])));
  }
  return normaliser_of(row_sum[i]);
}

void main() {
  select_rows();
  if (!takes_head()) return;
  const index_t end = select_columns();
  begin_columns(end);
  begin_rows();
  UNROLLED(i, THREAD_ROWS) {
    row_max[i] = LOWEST_FINITE;
    row_sum[i] = 0;
  }

  do {
    tile_barrier();
    tile_to_shared(end);
    draw_dropout();
    tile_barrier();
    process_tile();
    first_column += COLUMNS;
  } while (first_column < end);

  reduce_rows(row_sum, false);
  float factors[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) factors[i] = finish_row(i);
  rescale(factors);
  store_accumulators(0, dropout_scale() * result_scale());
}
