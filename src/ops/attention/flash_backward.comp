// The FlashAttention backward pass, in two dispatches: one computes dQ for a tile of queries, and
// the other (IS_DKV_PASS) dK and dV for a tile of keys. Both recompute the probabilities P from the
// saved logsumexp, so no two workgroups add to the same gradient, and no atomics are needed.
// flash_common.glsl describes the tiling.
//
//   P = exp(S - logsumexp)    dP = dO V^T          delta = rowsum(dO * O)
//   dS = P * (dP - delta)     dQ = scale * dS K    dK = scale * dS^T Q       dV = P^T dO
//
// The dQ pass runs first, and stores delta for the dK/dV pass.
#define SCORE_GEMMS 2
#define OUTPUTS (1 + IS_DKV_PASS)
#include "ops/attention/flash_common.glsl"

// Because logsumexp is rounded, a query's recomputed probabilities do not quite sum to 1, and in
// float32 the error shows. So the dQ pass sums them, and both passes scale by the reciprocal of
// that sum, which `normalisers` carries from one to the other.
#define RENORMALISES (query_BYTES == 4)

// `statistics` holds each query's logsumexp (x) and delta (y).
#if IS_DKV_PASS
shared vec2 statistics[COLUMNS];
#if RENORMALISES
shared float column_normalisers[COLUMNS];
#endif

vec2 statistics_at(uint i, uint j) { return statistics[thread_column(j)]; }

void statistics_to_shared() {
  const uint column = local_index();
  if (column < COLUMNS) {
    const index_t index = query_index(min(first_column + column, args.queries - 1));
    statistics[column] = vec2(natural_logsumexp(load(logsumexp, index)), load(deltas, index));
#if RENORMALISES
    column_normalisers[column] = load(normalisers, index);
#endif
  }
}
#else
shared vec2 statistics[ROWS];
float row_sum[THREAD_ROWS];  // partial: covers only this thread's columns

vec2 statistics_at(uint i, uint j) { return statistics[thread_row(i)]; }

// One thread sums each row's delta, in the same order as gemm_fma.glsl sums dP. Then dP - delta is
// exactly zero for a query that sees one key, as the first of every causal sequence does.
void compute_statistics() {
  for (uint row = local_index(); row < ROWS; row += THREADS) {
    const index_t query = first_row + row;
    float delta = 0;
    for (uint dim = 0; dim < HEAD_DIM; dim += VECTOR_WIDTH) {
      const uvec4 results = read_vector(OPERAND_O, query, dim);
      const uvec4 grads = read_vector(OPERAND_DO, query, dim);
      UNROLLED(lane, VECTOR_WIDTH) delta = lane_of(grads, lane) * lane_of(results, lane) + delta;
    }
    const index_t index = query_index(min(query, args.queries - 1));
#ifdef logsumexp_grad_DTYPE
    delta -= load(logsumexp_grad, index) * MATH_LOG2_E;
#endif
    if (dim_split == 0 && query < args.queries) store(deltas, index, delta);
    statistics[row] = vec2(natural_logsumexp(load(logsumexp, index)), delta);
  }
  barrier();
  UNROLLED(i, THREAD_ROWS) row_sum[i] = 0;
}

#if RENORMALISES
float store_normaliser(uint i) {
  const float normaliser = normaliser_of(row_sum[i]);
  const index_t query = first_row + thread_row(i);
  if (stores_statistics_of(query)) store(normalisers, query_index(query), normaliser);
  return normaliser;
}

void renormalise() {
  reduce_rows(row_sum, false);
  float factors[THREAD_ROWS];
  UNROLLED(i, THREAD_ROWS) factors[i] = store_normaliser(i);
  rescale(factors);
}
#endif
#endif

// Turns a score into its probability, and dP into dS.
void differentiate(uint i, uint j, inout float probability, inout float grad) {
  const vec2 query_statistics = statistics_at(i, j);
#ifdef HAS_SCORE_FUNCTION
  const float score = probability;
  probability = modified_score_at(i, j, score);
#endif
  probability = shifted_exp(probability, query_statistics.x);
#if RENORMALISES && IS_DKV_PASS
  probability *= column_normalisers[thread_column(j)];
#elif RENORMALISES
  row_sum[i] += probability;
#endif
  grad = probability * (grad * dropout_scale() - query_statistics.y);
#ifdef HAS_SCORE_FUNCTION
  grad = score_gradient(score, grad, query_at(i, j), key_at(i, j), dim_split == 0);
#endif
}

void process_tile() {
  ThreadTile probabilities, grads;
  compute_scores(probabilities);
  score_gemm(1, grads);  // dP, which becomes dS in place
  apply_dropout(grads);
  FOR_THREAD_TILE(i, j) differentiate(i, j, probabilities[i][j], grads[i][j]);
  output_gemm(0, grads, 0);  // dQ or dK
#if IS_DKV_PASS
  apply_dropout(probabilities);
  output_gemm(1, probabilities, 1);  // dV
#endif
}

void process_head() {
  const index_t end = select_columns();
  begin_columns(end);
  do {
    tile_barrier();
    tile_to_shared(end);
#if IS_DKV_PASS
    statistics_to_shared();
#endif
    look_ahead();
    draw_dropout();
    tile_barrier();
    process_tile();
    advance_columns();
  } while (first_column < end);
}

void main() {
  select_rows();
  begin_functions();
  first_column = 0;
  begin_rows();
#if IS_DKV_PASS
  // Under GQA, dK and dV sum over all the query heads of the group. The `if` is not left to a loop
  // condition, because lavapipe can crash in a loop that runs zero times.
  if (args.queries > (args.is_causal != 0 ? first_row : 0)) {
    do {
      process_head();
    } while (++query_head % args.gqa_group_size != 0);
  }
  store_accumulators(1, dropout_scale());
#else
  compute_statistics();
  process_head();
  finish_functions();
#if RENORMALISES
  renormalise();
#endif
#endif
  store_accumulators(0, args.scale);
}
