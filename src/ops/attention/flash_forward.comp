// Attention for a tile of queries (see tiles.glsl). Each query's weights are taken against the
// highest score so far, and what has been summed is rescaled when a higher one comes.
#define PRODUCTS 1
#define OUTPUTS 1
#include "ops/attention/flash_common.glsl"

float peaks[LINES];
float totals[LINES];  // of this thread's columns only

// A rescaling costs as much as the matrix units' work, so a peak may fall this far behind.
#ifdef FRAGMENT_M
const float SLACK = 3;
// lavapipe takes a subgroup's barrier for the workgroup's, so none may skip those of the strips.
#define ANY_THREAD(has_risen) (IS_SOFTWARE != 0 && LAYOUT_TEAM == 0 || subgroupAny(has_risen))
#else
const float SLACK = 0;
#define ANY_THREAD
#endif

#if DEFERS_SCALE
float scaled(float score) { return score * args.scale; }

// One multiplication serves both the scale and the change of base.
float weight_against(float score, float peak) {
  precise float below = score - peak;
  return exp2(below * (args.scale * MATH_LOG2_E));
}
#else
#define scaled(score) (score)
#define weight_against weight_of
#endif

void raise_peaks(Block block) {
  float raised[LINES];
  bool has_risen = false;
  UNROLLED(i, LINES) {
    float peak = block[i][0];
    UNROLLED(j, SPAN - 1) peak = max(peak, block[i][j + 1]);
    peak = across_team(peak, true);
    const bool rises = scaled(peak - peaks[i]) > SLACK;
    raised[i] = rises ? peak : peaks[i];
    has_risen = has_risen || rises;
  }
  if (!ANY_THREAD(has_risen)) return;
  float factors[LINES];
  UNROLLED(i, LINES) {
    factors[i] = weight_against(peaks[i], raised[i]);
    totals[i] *= factors[i];
  }
  peaks = raised;
  rescale(factors);
}

void add_tile() {
  Block block;
  find_scores(block);
  raise_peaks(block);
  FOR_BLOCK(i, j) {
    block[i][j] = weight_against(block[i][j], peaks[i]);
    totals[i] += block[i][j];
  }
  drop(block);
  accumulate(0, block, 1);
}

void main() {
  find_rows();
  first_column = 0;
  const index_t end = columns_end();
  begin_columns(end);
  begin_rows();
  UNROLLED(i, LINES) {
    peaks[i] = LOWEST_FINITE;
    totals[i] = 0;
  }

  do {
    barrier();
    share_tile(end);
    draw_dropout();
    barrier();
    add_tile();
    first_column += COLUMNS;
  } while (first_column < end);

  float factors[LINES];
  UNROLLED(i, LINES) {
    const float total = across_team(totals[i], false);
    const index_t query = first_row + block_row(i);
    if (block_column(0) == 0 && query < args.queries) {
      store(logsumexp, query_number(query), log_sum_of(total, scaled(peaks[i])));
    }
    factors[i] = normaliser_of(total);
  }
  rescale(factors);
  store_sums(0, dropout_scale());
}
