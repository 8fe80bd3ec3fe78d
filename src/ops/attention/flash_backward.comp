// The gradients of a tile of queries, or with OWNS_KEYS of keys and values (see tiles.glsl). Both
// passes work the weights out afresh, so that no sum is shared between workgroups.
//
// A score's gradient is its weight times (the weight's gradient - the query's baseline), where the
// baseline is the query's result dotted with that result's gradient. The pass over queries comes
// first, and leaves the baselines for the other.
#define PRODUCTS 2
#define OUTPUTS (1 + OWNS_KEYS)
#include "ops/attention/flash_common.glsl"

// A rounded log sum leaves a query's weights adding up to not quite 1, by more than a float32
// result can hide. So the first pass adds them up, and both passes divide by that.
#define RENORMALISES (query_BYTES == 4)

// Statistics are a query's log sum (x) and baseline (y).
#if OWNS_KEYS
shared vec2 statistics[COLUMNS];
#if RENORMALISES
shared float column_normalisers[COLUMNS];
#endif

vec2 statistics_at(uint i, uint j) { return statistics[block_column(j)]; }

void share_statistics() {
  const uint column = local_index();
  if (column < COLUMNS) {
    const index_t number = query_number(min(first_column + column, args.queries - 1));
    statistics[column] = vec2(load(logsumexp, number), load(baselines, number));
#if RENORMALISES
    column_normalisers[column] = load(normalisers, number);
#endif
  }
}
#else
vec2 statistics[LINES];
float totals[LINES];  // of this thread's columns only

vec2 statistics_at(uint i, uint j) { return statistics[i]; }

void find_statistics() {
  UNROLLED(i, LINES) {
    const index_t query = first_row + block_row(i);
    float baseline = 0;
    // In the order in which plain products are added, so that the two cancel exactly for a query
    // that sees one key, as the first of every causal sequence does.
    for (uint place = 0; place < WIDTH; place += VECTOR_WIDTH) {
      const uvec4 results = read_run(RESULTS, query, place);
      const uvec4 grads = read_run(RESULT_GRADS, query, place);
      UNROLLED(lane, VECTOR_WIDTH)
        baseline = fma(lane_of(grads, lane), lane_of(results, lane), baseline);
    }
    const index_t number = query_number(min(query, args.queries - 1));
    if (block_column(0) == 0 && query < args.queries) store(baselines, number, baseline);
    statistics[i] = vec2(load(logsumexp, number), baseline);
    totals[i] = 0;
  }
}

#if RENORMALISES
void renormalise() {
  float factors[LINES];
  UNROLLED(i, LINES) {
    factors[i] = normaliser_of(across_team(totals[i], false));
    const index_t query = first_row + block_row(i);
    if (block_column(0) == 0 && query < args.queries) {
      store(normalisers, query_number(query), factors[i]);
    }
  }
  rescale(factors);
}
#endif
#endif

void add_tile() {
  Block weights, grads;
  find_scores(weights);
  multiply(1, grads);
  drop(grads);
  FOR_BLOCK(i, j) {
    const vec2 of_query = statistics_at(i, j);
    weights[i][j] = weight_of(weights[i][j], of_query.x);
#if RENORMALISES && OWNS_KEYS
    weights[i][j] *= column_normalisers[block_column(j)];
#elif RENORMALISES
    totals[i] += weights[i][j];
#endif
    grads[i][j] = weights[i][j] * (grads[i][j] * dropout_scale() - of_query.y);
  }
  accumulate(0, grads, 0);
#if OWNS_KEYS
  drop(weights);
  accumulate(1, weights, 1);
#endif
}

void add_head() {
  first_column = columns_begin();
  const index_t end = columns_end();
  begin_columns(end);
  do {
    barrier();
    share_tile(end);
#if OWNS_KEYS
    share_statistics();
#endif
    draw_dropout();
    barrier();
    add_tile();
    first_column += COLUMNS;
  } while (first_column < end);
}

void main() {
  find_rows();
  begin_rows();
#if OWNS_KEYS
  // Not left to the loop's own test: lavapipe can crash in a loop that makes no turn.
  if (columns_begin() < columns_end()) {
    do {
      add_head();
    } while (++query_head % args.heads_in_group != 0);
  }
  store_sums(1, dropout_scale());
#else
  find_statistics();
  add_head();
#if RENORMALISES
  renormalise();
#endif
#endif
  store_sums(0, args.scale);
}
