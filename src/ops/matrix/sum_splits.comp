// Adds up a product whose depth was split between workgroups, always in the same order.
// A thread makes a run of neighbouring outputs.
#include "ops/matrix/epilogue.glsl"

void main() {
  if (thread_index() >= args.runs) return;
  index_t batch = thread_index();
  const index_t run = take_remainder(batch, args.runs_in_row);
  const index_t row = take_remainder(batch, args.rows_in_batch);

  const index_t runs_in_split = args.rows * args.runs_in_row.value;
  const index_t first = batch * args.splits * runs_in_split + row * args.runs_in_row.value + run;
  T totals[OUTPUT_RUN];
  UNROLLED(i, OUTPUT_RUN) totals[i] = T(0);
  for (index_t split = 0; split < args.splits; ++split) {
    T parts[OUTPUT_RUN];
    load_run(sums, (first + split * runs_in_split) * OUTPUT_RUN, parts);
    UNROLLED(i, OUTPUT_RUN) totals[i] += parts[i];
  }
  store_sums(batch, row, run * OUTPUT_RUN, totals);
}
