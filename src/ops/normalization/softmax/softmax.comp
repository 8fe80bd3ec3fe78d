// Softmax, or its logarithm. softmax.glsl says how work maps to threads.
#include "ops/normalization/softmax/softmax.glsl"

#define TEAM_FUNCTION max_in_team
#define TEAM_STATE T
#define TEAM_COMBINE max
#include "ops/core/rows/team_reduce.glsl"

// Peaks start here and not at -infinity, so that a masked element never meets inf - inf. What `max`
// makes of a NaN is of no account, since that reaches every result through the sum.
#ifdef T_IS_float64
const T LOWEST_FINITE = -1.7976931348623157e308lf;
#else
const T LOWEST_FINITE = uintBitsToFloat(0xFF7FFFFFu);
#endif

T weight_of(T x, T peak) {
  precise T below = x - peak;
  return exponential(below);
}

T held[STEPS][VECTOR_WIDTH];

// Positions past the end of the row weigh nothing.
void load_batch(index_t row_start, index_t first) {
  LOAD_BATCH(src, row_start, first, held)
  EACH_IN_BATCH(step, lane)
  held[step][lane] = is_in_row(first, step) ? held[step][lane] : -INFINITY;
}

// Returns the batch's weight. Plain softmax goes on to hold the weights in place of the elements.
T weigh_batch(T peak) {
  T sum = 0;
  EACH_IN_BATCH(step, lane) {
    const T weight = weight_of(held[step][lane], peak);
    sum += weight;
    if (IS_LOG == 0) held[step][lane] = weight;
  }
  return sum;
}

void main() {
  const Share share = thread_share();
  LOCATE_ROW(src_start, src, share.row);

  // Each thread weighs its elements against its own peak, and rescales when it meets a higher one.
  T peak = LOWEST_FINITE;
  T sum = 0;
#if READS_PARTIALS
  EACH_SLICE(slice, share) {
    T partial[2];
    load_vector(partials, partial_of(share, slice), partial);
    const T earlier_peak = peak;
    peak = max(peak, partial[0]);
    sum = sum * weight_of(earlier_peak, peak) + partial[1] * weight_of(partial[0], peak);
  }
  index_t first = last_batch(share);
#else
  index_t first = share.first;
  for (;; first += batch_spacing()) {
    load_batch(src_start, first);
    const T earlier_peak = peak;
    EACH_IN_BATCH(step, lane) peak = max(peak, held[step][lane]);
    sum = sum * weight_of(earlier_peak, peak) + weigh_batch(peak);
    if (first + batch_spacing() >= args.row_length) break;
  }
#endif

  const T row_peak = max_in_team(peak);
  T rescale = weight_of(peak, row_peak);
  const T row_sum = sum_in_team(sum * rescale);
  if (share.is_spare) return;

#if WRITES_PARTIALS
  const T partial[2] = {row_peak, row_sum};
  if (share.leads) store_vector(partials, partial_of(share, share.slice), partial);
#else
#if READS_PARTIALS
  peak = row_peak;
  rescale = 1;
  load_batch(src_start, first);
  if (IS_LOG == 0) weigh_batch(peak);
#endif
  // The logarithm of the row's weight, or what to multiply the held weights by.
  const T normaliser = IS_LOG != 0    ? math_log(row_sum)
                       : row_sum == 0 ? args.masked_row
                                      : math_divide(rescale, row_sum);
  LOCATE_ROW(dst_start, dst, share.row);
  for (;; first -= batch_spacing()) {
    EACH_IN_BATCH(step, lane) {
      const T x = held[step][lane];
      precise T result = IS_LOG != 0 ? x - row_peak - normaliser : x * normaliser;
      held[step][lane] = result;
    }
    STORE_BATCH(dst, dst_start, first, held)
    if (first == share.first) break;
    load_batch(src_start, first - batch_spacing());
    if (IS_LOG == 0) weigh_batch(peak);
  }
#endif
}
