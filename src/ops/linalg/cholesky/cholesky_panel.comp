// Factors a panel: a diagonal block, and the rows below it. A thread has one row. The first WIDTH
// threads of every team have the diagonal block, which each team factors for itself, and the others
// have the team's chunk of the rest.
#include "ops/linalg/core/tile.glsl"
#include "ops/linalg/core/info.glsl"

void main() {
  find_task();
  const bool is_diagonal = member < WIDTH;
  const index_t row = is_diagonal ? member : member + chunk * (TEAM - WIDTH);
  const bool stores = has_task && row < args.rows && (chunk == 0 || !is_diagonal);
  LOAD_ROW(0, row, 0);

  uint failed = 0;
  [[dont_unroll]] for (uint k = 0; k < uint(args.columns); ++k) {
    const T x = tile[0][0];
    const uint line = next_line();
    if (is_diagonal && member >= k) lines[line + member - k] = x;
    barrier();
    const T_REAL pivot = real_part(lines[line]);
    const T multiplier = ratio(x, pivot);
    // The end of the line is stale, and reaches only columns that are never stored.
    UNROLLED(c, WIDTH - 1) {
      tile[0][c] = tile[0][c + 1] - times(multiplier, conjugate(lines[line + c + 1]));
    }

    if (failed == 0 && !(pivot > 0)) failed = k + 1;
    const T_REAL root = math_sqrt(pivot);
    const T entry = choose(member > k, ratio(x, root), choose(member == k, T_FROM(root), ZERO));
    if (stores && is_diagonal) store(diagonal, AT(diagonal, row, k), entry);
#if TEAM > WIDTH
    if (stores && !is_diagonal) store(below, AT(src, row, k), entry);
#endif
  }
  if (stores && member == 0) record_info(failed);
}
