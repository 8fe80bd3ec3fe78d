// Forward and back substitution. A thread has one row of the triangles in its tile, and the same
// row of SIDES right-hand sides. `position` is that row's number.
#include "ops/linalg/core/tile.glsl"

T unknowns[SIDES];

void eliminate(bool is_solved, bool is_pending, T coefficient, T inverse_diagonal) {
  const uint line = next_line();
  if (is_solved) {
    UNROLLED(j, SIDES) lines[line + j] = unknowns[j] = times(unknowns[j], inverse_diagonal);
  }
  barrier();
  if (is_pending)
    UNROLLED(j, SIDES) unknowns[j] -= times(coefficient, lines[line + j]);
}

// Starts with the tile in its natural order, and leaves it as sweep_back() needs it.
void sweep_forward(uint position, T inverse_diagonal) {
  [[dont_unroll]] for (uint k = 0; k < uint(args.rows); ++k) {
    eliminate(position == k, position > k, tile[0][0], inverse_diagonal);
    rotate_left();
  }
}

// Starts with the tile rotated left by args.rows, and leaves it in its natural order.
void sweep_back(uint position, T inverse_diagonal) {
  [[dont_unroll]] for (uint k = uint(args.rows); k > 0; --k) {
    rotate_right();
    eliminate(position == k - 1, position < k - 1, tile[0][0], inverse_diagonal);
  }
}

// Without `b`, the right-hand side is the identity.
void load_sides(uint row, index_t first_side) {
  UNROLLED(j, SIDES) {
#ifdef b_DTYPE
    const index_t side = min(first_side + j, args.sides - 1);
    unknowns[j] = load(b, AT(b, min(index_t(row), args.rows - 1), side));
#else
    unknowns[j] = choose(row == first_side + j, ONE, ZERO);
#endif
  }
}

void store_sides(uint row, index_t first_side) {
  if (!has_task || row >= args.rows) return;
  UNROLLED(j, SIDES) {
    if (first_side + j < args.sides) store(x, AT(x, row, first_side + j), unknowns[j]);
  }
}
