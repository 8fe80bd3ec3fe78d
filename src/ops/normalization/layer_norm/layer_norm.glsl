// What layer normalisation and its gradient share. A team of threads takes each row (see rows.h). A
// row of one tile stays in registers; a longer one is read again for each pass.
#include "ops/core/math/math.glsl"
#include "ops/normalization/norm.glsl"
#include "ops/core/row_mapping/team_sum.glsl"

// Loops over a thread's tiles. It runs at least once, even for a thread that has no element.
#define EACH_TILE(first, work)                                                     \
  for (index_t first = work.first; first == work.first || first < args.row_length; \
       first += tile_length())

bool row_fits_in_registers() { return args.row_length <= tile_length(); }

T mean_in_team(T sum) { return math_divide(sum_in_team(sum), T(args.row_length)); }

void apply_weights(index_t first, inout T values[STEPS][VECTOR_WIDTH]) {
#ifdef weight_DTYPE
  T weights[STEPS][VECTOR_WIDTH];
  LOAD_TILE(weight, 0, first, weights)
  EACH_IN_TILE(step, lane) values[step][lane] *= weights[step][lane];
#endif
}
