// Solves with a small lower triangle, an upper one, or both in turn. A team takes SIDES right-hand
// sides, and each of its threads a row.
#include "ops/linalg/triangular/sweeps.glsl"
#ifdef pivots_DTYPE
#include "ops/linalg/triangular/pivots.glsl"
#endif

// The bits of args.lower and args.upper.
const int IS_PRESENT = 1;
const int HAS_UNIT_DIAGONAL = 2;
const int IS_CONJUGATED = 4;

// Both triangles lie in `src`, but the upper one has its own strides.
T coefficient(index_t row, index_t column, bool is_upper) {
  const index_t lower_offset = AT(src, row, column), upper_offset = AT(upper, row, column);
  const int lower = args.lower, upper = args.upper;
  return conjugate_if(((is_upper ? upper : lower) & IS_CONJUGATED) != 0,
                      load(src, is_upper ? upper_offset : lower_offset));
}

void main() {
  find_task();
  const index_t last = args.rows - 1, row = min(index_t(member), last);
  const bool has_lower = (args.lower & IS_PRESENT) != 0, has_upper = (args.upper & IS_PRESENT) != 0;
  const uint rotation = has_lower ? 0 : uint(args.rows);
  UNROLLED(c, WIDTH) {
    const index_t column = min(index_t((c + rotation) % WIDTH), last);
    tile[0][c] = coefficient(row, column, column > row);
  }
  const T lower_inverse = ratio(ONE, coefficient(row, row, false));
  const T upper_inverse = ratio(ONE, coefficient(row, row, true));

  uint loaded_row = member, stored_row = member;
#ifdef pivots_DTYPE
  const uint source = uint(source_of_row(member, 0, args.rows, false));
  if (args.permutes_result != 0) {
    stored_row = source;
  } else {
    loaded_row = source;
  }
#endif
  load_sides(loaded_row, chunk * SIDES);
  if (has_lower) {
    sweep_forward(member, choose((args.lower & HAS_UNIT_DIAGONAL) != 0, ONE, lower_inverse));
  }
  if (has_upper) {
    sweep_back(member, choose((args.upper & HAS_UNIT_DIAGONAL) != 0, ONE, upper_inverse));
  }
  store_sides(stored_row, chunk * SIDES);
}
