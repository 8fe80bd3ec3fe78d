// A fused kernel that sums along rows and goes on with the sums, as a norm does. A team passes over
// its row once for each sum, and once more to store. With KEEPS_LOADS a thread has one vector at
// most, which stays in registers. Otherwise the later passes read from the cache.
#include "ops/core/row_mapping/team_sum.glsl"

// Returns the sum of the terms of the vector at `position`.
T run_pass(uint pass, ThreadWork work, index_t position) {
  T terms[CHAIN_LANES];
  UNROLLED(lane, CHAIN_LANES) terms[lane] = 0;
  fused_chain(work.row * args.row_length + clamp_to_row(position), terms, pass);
  T sum = 0;
  UNROLLED(lane, CHAIN_LANES) sum += terms[lane];
  return position < args.row_length ? sum : 0;
}

#if KEEPS_LOADS
#define FOR_EACH_VECTOR(at) UNROLLED(at, 1)
#else
#define FOR_EACH_VECTOR(at) for (index_t at = 0; at < args.row_length; at += step_length())
#endif

void main() {
  const ThreadWork work = thread_work();
  UNROLLED(pass, ROW_SUMS) row_sums[pass] = 0;
  UNROLLED(pass, ROW_SUMS) {
    T sum = 0;
    FOR_EACH_VECTOR(at) sum += run_pass(pass, work, at + work.first);
    row_sums[pass] = sum_in_team(sum);
  }
  FOR_EACH_VECTOR(at) {
    if (!work.is_padding && at + work.first < args.row_length)
      run_pass(ROW_SUMS, work, at + work.first);
  }
}
