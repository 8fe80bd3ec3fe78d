// dst = src with its rows exchanged by pivots, or a permutation matrix if there is no src. A thread
// follows one row through every exchange, and then moves up to COLUMNS elements.
#include "ops/linalg/core/team.glsl"
#include "ops/linalg/triangular/pivots.glsl"

void main() {
  find_task();
  if (!has_task) return;
  const index_t row = take_remainder(chunk, args.row_count);
  const index_t source = source_of_row(row, 0, args.steps, args.undoes != 0);
  const index_t end = min((chunk + 1) * COLUMNS, args.columns);
  for (index_t column = chunk * COLUMNS; column < end; ++column) {
#ifdef src_DTYPE
    store(dst, AT(dst, row, column), load(src, AT(src, source, column)));
#else
    store(dst, AT(dst, row, column), choose(source == column, ONE, ZERO));
#endif
  }
}
