// Adds up sums that were split between workgroups, always in the same order. A team of threads
// makes a run of neighbouring outputs, and neighbouring threads are in neighbouring teams.
#include "ops/gemm/epilogue.glsl"

const uint TEAMS = THREADS / TEAM_SIZE;
const uint LOADS_IN_FLIGHT = 4;

#if TEAM_SIZE > 1
shared T4 subtotals[THREADS];
#endif

T4 load_part(index_t first, index_t split) {
  T part[OUTPUT_RUN] = {T(0), T(0), T(0), T(0)};
  const index_t runs_in_split = args.rows * args.runs_in_row.value;
  if (split < args.splits) load_vector(sums, (first + split * runs_in_split) * OUTPUT_RUN, part);
  return T4(part[0], part[1], part[2], part[3]);
}

void main() {
  const uint member = gl_LocalInvocationID.x / TEAMS;
  const index_t number = group_index() * TEAMS + gl_LocalInvocationID.x % TEAMS;
  index_t batch = min(number, args.runs - 1);
  const index_t run = take_remainder(batch, args.runs_in_row);
  const index_t row = take_remainder(batch, args.rows_in_batch);
  const index_t first = (batch * args.splits * args.rows + row) * args.runs_in_row.value + run;

  T4 total = T4(0);
  for (index_t split = member; split < args.splits; split += LOADS_IN_FLIGHT * TEAM_SIZE) {
    T4 parts[LOADS_IN_FLIGHT];
    UNROLLED(i, LOADS_IN_FLIGHT) parts[i] = load_part(first, split + i * TEAM_SIZE);
    UNROLLED(i, LOADS_IN_FLIGHT) total += parts[i];
  }
#if TEAM_SIZE > 1
  subtotals[gl_LocalInvocationID.x] = total;
  barrier();
  if (member != 0) return;
  UNROLLED(other, TEAM_SIZE - 1) total += subtotals[gl_LocalInvocationID.x + (other + 1) * TEAMS];
#endif
  if (number >= args.runs) return;
  store_sums(batch, row, run * OUTPUT_RUN, T[4](total.x, total.y, total.z, total.w));
}
