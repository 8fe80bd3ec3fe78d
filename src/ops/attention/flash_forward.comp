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
#define ANY_THREAD(condition) \
  (IS_SOFTWARE != 0 && LAYOUT_THREADS_PER_ROW == 0 || subgroupAny(condition))
#else
const float RESCALE_THRESHOLD = 0;
#endif

#if DEFERS_SCALE
float scaled(float score) { return score * score_scale(); }

// Folds the softmax scale into the multiplication by log2(e) that exp2 needs anyway.
float scaled_shifted_exp(float score, float maximum) {
  precise float difference = score - maximum;
  return exp2(difference * scaled(MATH_LOG2_E));
}
#else
#define scaled(score) (score)
#define scaled_shifted_exp shifted_exp
#endif

bool rises_to(uint i, float score) { return scaled(score - row_max[i]) > RESCALE_THRESHOLD; }

void raise_row_max(float new_max[THREAD_ROWS]) {
  float factors[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) {
    new_max[i] = mix(row_max[i], new_max[i], rises_to(i, new_max[i]));
    factors[i] = scaled_shifted_exp(row_max[i], new_max[i]);
    row_sum[i] *= factors[i];
  }
  row_max = new_max;
  rescale(factors);
}

void find_maxima(ThreadTile scores, out float maxima[THREAD_ROWS]) {
  UNROLLED(i, THREAD_ROWS) {
    maxima[i] = scores[i][0];
    UNROLLED(j, THREAD_COLUMNS - 1) maxima[i] = max(maxima[i], scores[i][j + 1]);
  }
}

// Turns the scores into unnormalised probabilities; main() divides by the row sum.
#ifdef FRAGMENT_M
// Beside matrix units the softmax is a large part of the time. So threads compare their maxima only
// when one has risen, and one FMA both scales and shifts a score. That rounds the shift, which is
// too small to show in 16 bits unless the row max is large; such a max is subtracted first.
bool has_large_max(uint i) { return abs(scaled(row_max[i])) > 256; }

void exponentiate(inout ThreadTile scores) {
  float new_max[THREAD_ROWS];
  find_maxima(scores, new_max);
  uint is_unusual = 0;
  UNROLLED(i, THREAD_ROWS) is_unusual |= uint(rises_to(i, new_max[i])) | uint(has_large_max(i));
  if (ANY_THREAD(is_unusual != 0)) {
    reduce_rows(new_max, true);
    raise_row_max(new_max);
    UNROLLED(i, THREAD_ROWS) {
      const float large = mix(0.0, row_max[i], has_large_max(i));
      UNROLLED(j, THREAD_COLUMNS) {
        precise float difference = scores[i][j] - large;
        scores[i][j] = difference;
      }
    }
  }
  const float slope = scaled(MATH_LOG2_E);
  UNROLLED(i, THREAD_ROWS) {
    const float shift = mix(-row_max[i] * slope, 0.0, has_large_max(i));
    UNROLLED(j, THREAD_COLUMNS) scores[i][j] = exp2(fma(scores[i][j], slope, shift));
  }
}
#else
void exponentiate(inout ThreadTile scores) {
  float new_max[THREAD_ROWS];
  find_maxima(scores, new_max);
  reduce_rows(new_max, true);
  uint has_risen = 0;
  UNROLLED(i, THREAD_ROWS) has_risen |= uint(rises_to(i, new_max[i]));
  if (has_risen != 0) raise_row_max(new_max);
  FOR_THREAD_TILE(i, j) scores[i][j] = scaled_shifted_exp(scores[i][j], row_max[i]);
}
#endif

#ifdef max_scores_DTYPE
float exact_max[THREAD_ROWS];  // partial. row_max may lag by RESCALE_THRESHOLD.

void note_exact_max(ThreadTile scores) {
  FOR_THREAD_TILE(i, j) exact_max[i] = max(exact_max[i], scores[i][j]);
}

void store_exact_max(uint i) {
  const index_t query = first_row + thread_row(i);
  if (stores_statistics_of(query))
    store(max_scores, query_index(query), scaled(exact_max[i]) * MATH_LOG2_E);
}
#endif

void process_tile() {
  ThreadTile scores;
  compute_scores(scores);
#ifdef HAS_SCORE_FUNCTION
  apply_score_function(scores);
#endif
#ifdef max_scores_DTYPE
  note_exact_max(scores);
#endif
  exponentiate(scores);
  FOR_THREAD_TILE(i, j) row_sum[i] += scores[i][j];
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
  begin_functions();
  const index_t end = select_columns();
  begin_columns(end);
  begin_rows();
  UNROLLED(i, THREAD_ROWS) {
    row_max[i] = LOWEST_FINITE;
    row_sum[i] = 0;
#ifdef max_scores_DTYPE
    exact_max[i] = -INFINITY;
#endif
  }

  do {
    tile_barrier();
    tile_to_shared(end);
    look_ahead();
    draw_dropout();
    tile_barrier();
    process_tile();
    advance_columns();
  } while (first_column < end);

  finish_functions();
#ifdef max_scores_DTYPE
  reduce_rows(exact_max, true);
  UNROLLED(i, THREAD_ROWS) store_exact_max(i);
#endif
  reduce_rows(row_sum, false);
  float factors[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) factors[i] = finish_row(i);
  rescale(factors);
  store_accumulators(0, dropout_scale() * result_scale());
}
