// Attention for a tile of queries (see tiles.glsl). Each query's weights are taken against the
// highest score so far, and what has been summed is rescaled when a higher one comes.
#define PRODUCTS 1
#define OUTPUTS 1
#include "ops/attention/tiles.glsl"

float peaks[LINES];
float totals[LINES];  // of this thread's columns only

void weigh(inout Block block) {
  float factors[LINES];
  UNROLLED(i, LINES) {
    float peak = peaks[i];
    UNROLLED(j, SPAN) peak = max(peak, block[i][j]);
    peak = across_team(peak, true);
    factors[i] = weight_of(peaks[i], peak);
    peaks[i] = peak;
    totals[i] *= factors[i];
    UNROLLED(j, SPAN) {
      block[i][j] = weight_of(block[i][j], peak);
      totals[i] += block[i][j];
    }
  }
  rescale(factors);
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
    Block block;
    find_scores(block);
    weigh(block);
    drop(block);
    accumulate(0, block, 1);
    first_column += COLUMNS;
  } while (first_column < end);

  float factors[LINES];
  UNROLLED(i, LINES) {
    const float total = across_team(totals[i], false);
    const index_t query = first_row + block_row() + i;
    if (block_column() == 0 && query < args.queries) {
      store(log_sums, query_number(query), log_sum_of(total, peaks[i]));
    }
    factors[i] = normaliser_of(total);
  }
  rescale(factors);
  store_sums(0, dropout_scale());
}
