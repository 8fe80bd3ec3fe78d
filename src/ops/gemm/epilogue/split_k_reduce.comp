// The split-K reduction: adds the splits' partial results in a fixed order, and applies the
// epilogue. A team of TEAM_SIZE threads produces one vector of adjacent outputs. Adjacent threads
// are in different teams, so that their loads coalesce.
#include "ops/gemm/epilogue/epilogue.glsl"

const uint TEAMS = THREADS / TEAM_SIZE;
const uint LOADS_IN_FLIGHT = 4;

#if TEAM_SIZE > 1
shared T4 subtotals[THREADS];
#endif

T4 load_partial(index_t first, index_t split) {
  T partial[OUTPUT_WIDTH] = {T(0), T(0), T(0), T(0)};
  const index_t vectors_per_split = args.m * args.vectors_per_row.value;
  if (split < args.split_k)
    load_vector(partials, (first + split * vectors_per_split) * OUTPUT_WIDTH, partial);
  return T4(partial[0], partial[1], partial[2], partial[3]);
}

void main() {
  const uint member = gl_LocalInvocationID.x / TEAMS;
  const index_t number = group_index() * TEAMS + gl_LocalInvocationID.x % TEAMS;
  index_t batch = min(number, args.vectors - 1);
  const index_t vector = take_remainder(batch, args.vectors_per_row);
  const index_t row = take_remainder(batch, args.rows_per_batch);
  const index_t first = (batch * args.split_k * args.m + row) * args.vectors_per_row.value + vector;

  T4 total = T4(0);
  for (index_t split = member; split < args.split_k; split += LOADS_IN_FLIGHT * TEAM_SIZE) {
    T4 loaded[LOADS_IN_FLIGHT];
    UNROLLED(i, LOADS_IN_FLIGHT) loaded[i] = load_partial(first, split + i * TEAM_SIZE);
    UNROLLED(i, LOADS_IN_FLIGHT) total += loaded[i];
  }
#if TEAM_SIZE > 1
  subtotals[gl_LocalInvocationID.x] = total;
  barrier();
  if (member != 0) return;
  UNROLLED(other, TEAM_SIZE - 1) total += subtotals[gl_LocalInvocationID.x + (other + 1) * TEAMS];
#endif
  if (number >= args.vectors) return;
  store_elements(batch, row, vector * OUTPUT_WIDTH, T[4](total.x, total.y, total.z, total.w));
}
