// Applies a panel's row exchanges, in place, to the columns outside it (LAPACK's laswp). A team
// takes WIDTH columns. Each exchange has two threads, which fetch what ends in its two rows.
#include "ops/linalg/core/team.glsl"
#include "ops/linalg/triangular/pivots.glsl"

void main() {
  find_task();
  const index_t step = args.first + member % (TEAM / 2), end = args.first + args.steps;
  index_t row = min(step, end - 1);
  if (member >= TEAM / 2) row = index_t(load(pivots, ITEM(pivots, row)) - 1);
  const index_t source = source_of_row(row, args.first, end, false);
  const bool moves = has_task && step < end && source != row;

  index_t columns[WIDTH];
  T values[WIDTH];
  UNROLLED(c, WIDTH) {
    const index_t outside = chunk * WIDTH + c;
    columns[c] = outside < args.first ? outside : outside + args.panel_columns;
    if (moves && columns[c] < args.columns) values[c] = load(a, AT(a, source, columns[c]));
  }
  finish_loads();
  UNROLLED(c, WIDTH) {
    if (moves && columns[c] < args.columns) store(a, AT(a, row, columns[c]), values[c]);
  }
}
