// A fused kernel that sums along rows and goes on with the sums, as a norm does. A team passes over
// its row once for each sum, and once more to store. All but the first pass read from the cache.
#include "ops/core/row_mapping/team_sum.glsl"

const uint LANES = min(VECTOR_COLUMNS, CHAIN_WIDTH);

// Returns the sum of the vector's terms.
T run_pass(uint pass, index_t first) {
  T sum = 0;
  UNROLLED(piece, VECTOR_COLUMNS / LANES) {
    T terms[LANES];
    UNROLLED(lane, LANES) terms[lane] = 0;
    fused_chain(first + piece * LANES, terms, pass);
    UNROLLED(lane, LANES) sum += terms[lane];
  }
  return sum;
}

void main() {
  const ThreadWork work = thread_work();
  const index_t start = work.row * args.row_length;
  UNROLLED(pass, ROW_SUMS) row_sums[pass] = 0;
  UNROLLED(pass, ROW_SUMS) {
    T sum = 0;
    for (index_t first = work.first; first < args.row_length; first += tile_length()) {
      UNROLLED(step, STEPS) {
        const T terms = run_pass(pass, start + clamped_position(first, step));
        sum += is_in_row(first, step) ? terms : 0;
      }
    }
    row_sums[pass] = sum_in_team(sum);
  }
  if (work.is_padding) return;
  for (index_t at = work.first; at < args.row_length; at += step_length()) {
    run_pass(ROW_SUMS, start + at);
  }
}
