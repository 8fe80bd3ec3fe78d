// Factors one column that is too tall for a tile, in two passes. A workgroup takes every
// args.chunks-th run of TEAM rows. The first pass leaves each workgroup's candidate for the pivot.
// In the second, every workgroup picks the best of those, and scales its rows.
#include "ops/linalg/core/team.glsl"
#include "ops/linalg/lu/pivot_search.glsl"
#if IS_SECOND_PASS
#include "ops/linalg/core/info.glsl"
#endif

void main() {
  find_task();
  const index_t chunks = args.chunks.value, first_part = batch * chunks;
  Candidate best = NO_CANDIDATE;
#if !IS_SECOND_PASS
  const index_t end = args.pivots_rows != 0 ? args.rows : 1;
  for (index_t row = chunk * TEAM + member; row < end; row += chunks * TEAM) {
    best = better(best, candidate(load(column, ITEM(column, row)), uint(row)));
  }
  // A workgroup without candidates offers row 0.
  const uint row = team_best(best).row;
  if (member != 0) return;
  store(part_rows, first_part + chunk, row);
  store(part_values, first_part + chunk, load(column, ITEM(column, row)));
#else
  if (member < chunks) {
    best = candidate(load(part_values, first_part + member), load(part_rows, first_part + member));
  }
  const uint pivot_row = team_best(best).row;
  const T pivot = load(part_values, first_part + pivot_row / TEAM % chunks);
  const T divisor = choose(pivot == ZERO, ONE, pivot);
  for (index_t row = chunk * TEAM + member; row < args.rows; row += chunks * TEAM) {
    // Only the thread that has the pivot's row touches row 0.
    if (row == 0) continue;
    const T x = load(column, ITEM(column, row == pivot_row ? 0 : row));
    store(column, ITEM(column, row), ratio(x, divisor));
    if (row == pivot_row) store(column, ITEM(column, 0), pivot);
  }
  if (chunk != 0 || member != 0) return;
  store(pivots, ITEM(pivots, 0), int(args.first) + int(pivot_row) + 1);
  record_info(pivot == ZERO ? 1 : 0);
#endif
}
