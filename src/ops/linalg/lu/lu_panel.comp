// Factors a small matrix, or a panel of a large one, which a team keeps in its tile. Rows never
// change threads: an exchange only swaps their positions. If `x` or `determinant` is bound, the
// same team goes on to find it.
#include "ops/linalg/core/tile.glsl"
#include "ops/linalg/lu/pivot_search.glsl"
#ifdef info_DTYPE
#include "ops/linalg/core/info.glsl"
#endif
#ifdef x_DTYPE
#include "ops/linalg/triangular/sweeps.glsl"
#endif
#ifdef determinant_DTYPE
#include "ops/linalg/lu/determinant.glsl"
#endif

uint positions[ROWS];

uint find_pivot(uint k) {
  const uint candidates = args.pivots_rows != 0 ? uint(args.rows) - k : 1;
  Candidate best = NO_CANDIDATE;
  UNROLLED(r, ROWS) {
    Candidate own = candidate(tile[r][0], positions[r]);
    own.size = mix(NO_CANDIDATE.size, own.size, positions[r] - k < candidates);
    best = better(best, own);
  }
  return team_best(best).row;
}

// Step k, which also rotates the tile. Returns the pivot.
T factor_column(uint k, uint pivot_row) {
  const uint line = next_line();
  UNROLLED(r, ROWS) {
    const uint position = positions[r];
    if (position == pivot_row)
      UNROLLED(c, WIDTH) lines[line + c] = tile[r][c];
    positions[r] = mix(mix(position, pivot_row, position == k), k, position == pivot_row);
  }
  barrier();
  const T pivot = lines[line];
  const T divisor = choose(pivot == ZERO, ONE, pivot);
  T multipliers[ROWS];
  UNROLLED(r, ROWS) {
    multipliers[r] = choose(positions[r] > k, ratio(tile[r][0], divisor), tile[r][0]);
  }
  UNROLLED(r, ROWS) {
    const uint pending = mix(0u, WIDTH - 1 - k, positions[r] > k);
    UNROLLED(c, WIDTH - 1) {
      const T old = tile[r][c + 1];
      tile[r][c] = choose(c < pending, old - times(multipliers[r], lines[line + c + 1]), old);
    }
    tile[r][WIDTH - 1] = multipliers[r];
  }
  return pivot;
}

void main() {
  find_task();
  UNROLLED(r, ROWS) {
    positions[r] = row_of(r);
    LOAD_ROW(r, row_of(r), 0);
  }
  finish_loads();

  const uint steps = uint(min(args.rows, args.columns));
  uint failed = 0, own_pivot_row = 0;
  T own_diagonal = ONE;
#ifdef determinant_DTYPE
  Product product = Product(ONE, 0);
#endif
  [[dont_unroll]] for (uint k = 0; k < steps; ++k) {
    const uint pivot_row = find_pivot(k);
    const T pivot = factor_column(k, pivot_row);
    if (failed == 0 && pivot == ZERO) failed = k + 1;
    if (member == k) own_pivot_row = pivot_row;
    if (positions[0] == k) own_diagonal = pivot;
#ifdef determinant_DTYPE
    product = with_pivot(product, pivot, pivot_row != k);
#endif
  }

#ifdef dst_DTYPE
  UNROLLED(r, ROWS) {
    const uint columns = has_task && positions[r] < args.rows ? uint(args.columns) : 0;
    UNROLLED(c, WIDTH) {
      const uint column = (c + steps) % WIDTH;
      if (column < columns) store(dst, AT(dst, positions[r], column), tile[r][c]);
    }
  }
  if (has_task && member < steps) {
    store(pivots, ITEM(pivots, member), int(args.first) + int(own_pivot_row) + 1);
  }
#endif
#ifdef info_DTYPE
  if (has_task && member == 0) record_info(failed);
#endif
#ifdef determinant_DTYPE
  if (has_task && member == 0) store_determinant(product);
#endif
#ifdef x_DTYPE
  [[dont_unroll]] for (uint k = steps; k < WIDTH; ++k)
    rotate_left();
  const T inverse_diagonal = ratio(ONE, own_diagonal);
  [[dont_unroll]] for (index_t side = 0; side < args.sides; side += SIDES) {
    load_sides(member, side);
    sweep_forward(positions[0], ONE);
    sweep_back(positions[0], inverse_diagonal);
    store_sides(positions[0], side);
  }
#endif
}
