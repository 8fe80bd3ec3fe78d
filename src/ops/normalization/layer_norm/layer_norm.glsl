// What layer normalisation and its gradient share. A team of threads takes each row (see
// reduce/rows.glsl). A row of one batch stays in registers; a longer one is read for each pass.
#include "ops/core/math/math.glsl"
#include "ops/normalization/norm.glsl"
#include "ops/core/rows/team_sum.glsl"

// Runs at least once, even for a thread that has no element.
#define EACH_BATCH(first, share)                                                     \
  for (index_t first = share.first; first == share.first || first < args.row_length; \
       first += batch_length())

bool row_is_held() { return args.row_length <= batch_length(); }

T mean_in_team(T sum) { return math_divide(sum_in_team(sum), T(args.row_length)); }

void apply_weights(index_t first, inout T values[STEPS][VECTOR_WIDTH]) {
#ifdef weight_DTYPE
  T weights[STEPS][VECTOR_WIDTH];
  LOAD_BATCH(weight, 0, first, weights)
  EACH_IN_BATCH(step, lane) values[step][lane] *= weights[step][lane];
#endif
}
