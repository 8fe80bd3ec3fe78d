// Softmax or log-softmax, by online softmax: one pass finds the row max and the row sum together.
// softmax.glsl says how work maps to threads.
#include "ops/normalization/softmax/softmax.glsl"

#define TEAM_FUNCTION max_in_team
#define TEAM_STATE T
#define TEAM_COMBINE max
#include "ops/core/row_mapping/team_reduce.glsl"

// The running max starts here and not at -infinity, so that a masked element never meets inf - inf.
// What `max` makes of a NaN does not matter, since that reaches every result through the sum.
#ifdef T_IS_float64
const T LOWEST_FINITE = -1.7976931348623157e308lf;
#else
const T LOWEST_FINITE = -3.4028234663852886e38;
#endif

#if USES_BUILTIN_EXP || defined(T_IS_float64)
#define exp_of_nonpositive exponential
#else
#define exp_of_nonpositive math_exp_of_nonpositive
#endif

T shifted_exp(T x, T running_max) {
  precise T shifted = x - running_max;
  return exp_of_nonpositive(shifted);
}

T cached[STEPS][VECTOR_WIDTH];

// Returns the sum of exp(x - running_max) over the thread tile. Plain softmax also keeps each
// exponential in place of its element.
T exponentiate_tile(index_t first, T running_max) {
  T sum = 0;
  UNROLLED(step, STEPS) {
    T vector_sum;
    UNROLLED(lane, VECTOR_WIDTH) {
      const T term = shifted_exp(cached[step][lane], running_max);
      vector_sum = lane == 0 ? term : vector_sum + term;
      if (IS_LOG == 0) cached[step][lane] = term;
    }
    sum += is_in_row(first, step) ? vector_sum : T(0);
  }
  return sum;
}

void main() {
  const ThreadWork work = thread_work();
  LOCATE_ROW(src_start, src, work.row);

  // Each thread keeps its own running max and sum, and rescales the sum when the max rises.
  T running_max = LOWEST_FINITE;
  T sum = 0;
#if READS_PARTIALS
  EACH_SPLIT(split, work) {
    T partial[2];
    load_vector(partials, partial_offset(work, split), partial);
    const T previous_max = running_max;
    running_max = max(running_max, partial[0]);
    sum = sum * shifted_exp(previous_max, running_max) +
          partial[1] * shifted_exp(partial[0], running_max);
  }
  index_t first = last_tile(work);
#else
  index_t first = work.first;
  for (;; first += tile_stride()) {
    // Steps past the end repeat elements of the row, which does no harm to the max.
    LOAD_TILE(src, src_start, first, cached)
    const T previous_max = running_max;
    EACH_IN_TILE(step, lane) running_max = max(running_max, cached[step][lane]);
    if (ROW_IS_ONE_TILE == 0) sum *= shifted_exp(previous_max, running_max);
    sum += exponentiate_tile(first, running_max);
    if (ROW_IS_ONE_TILE != 0 || first + tile_stride() >= args.row_length) break;
  }
#endif

  const T row_max = max_in_team(running_max);
  T rescale = shifted_exp(running_max, row_max);
  const T row_sum = sum_in_team(sum * rescale);
  if (work.is_padding) return;

#if WRITES_PARTIALS
  const T partial[2] = {row_max, row_sum};
  if (work.is_leader) store_vector(partials, partial_offset(work, work.split), partial);
#else
#if READS_PARTIALS
  running_max = row_max;
  rescale = 1;
  LOAD_TILE(src, src_start, first, cached)
  if (IS_LOG == 0) exponentiate_tile(first, running_max);
#endif
  // The logarithm of the row sum, or what to multiply the cached exponentials by.
  const T normaliser = IS_LOG != 0    ? math_log(row_sum)
                       : row_sum == 0 ? args.masked_row
                                      : math_divide(rescale, row_sum);
  LOCATE_ROW(dst_start, dst, work.row);
  for (;; first -= tile_stride()) {
    EACH_IN_TILE(step, lane) {
      const T x = cached[step][lane];
      precise T result = IS_LOG != 0 ? x - row_max - normaliser : x * normaliser;
      cached[step][lane] = result;
    }
    STORE_TILE(dst, dst_start, first, cached)
    if (ROW_IS_ONE_TILE != 0 || first == work.first) break;
    LOAD_TILE(src, src_start, first - tile_stride(), cached)
    if (IS_LOG == 0) exponentiate_tile(first - tile_stride(), running_max);
  }
#endif
}
