// Softmax, or its logarithm. A team of threads takes each row (see reduce/rows.glsl). A thread
// keeps its last batch in registers, so only a row too long for one batch is read a second time.
#include "ops/math/math.glsl"

float add(float a, float b) { return a + b; }

#define TEAM_FUNCTION max_in_team
#define TEAM_STATE float
#define TEAM_COMBINE max
#include "ops/reduce/team.glsl"

#define TEAM_FUNCTION sum_in_team
#define TEAM_STATE float
#define TEAM_COMBINE add
#include "ops/reduce/team.glsl"

// Peaks start here and not at -infinity, so that a masked element never meets inf - inf. What `max`
// makes of a NaN is of no account, since that reaches every result through the sum.
const float LOWEST_FINITE = uintBitsToFloat(0xFF7FFFFFu);

// exp(x - peak). The built-in is far more accurate than a 16-bit result can show.
float weight_of(float x, float peak) {
  precise float below = x - peak;
  return dst_BYTES == 2 ? exp(below) : math_exp(below);
}

float held[STEPS][RUN];

// Positions past the end of the row weigh nothing.
void load_batch(index_t row_start, index_t first) {
  UNROLLED(step, STEPS) {
    LOCATE_IN_ROW(offset, src, within_row(first + step * step_length()));
    load_run(src, row_start + offset, held[step]);
  }
  UNROLLED(step, STEPS) {
    const bool is_inside = first + step * step_length() < args.row_length;
    UNROLLED(lane, RUN) held[step][lane] = is_inside ? held[step][lane] : -INFINITY;
  }
}

float raise_peak(float peak) {
  UNROLLED(step, STEPS)
    UNROLLED(lane, RUN) peak = max(peak, held[step][lane]);
  return peak;
}

// Returns the batch's weight. Plain softmax goes on to hold the weights in place of the elements.
float weigh_batch(float peak) {
  float sum = 0;
  UNROLLED(step, STEPS)
    UNROLLED(lane, RUN) {
      const float weight = weight_of(held[step][lane], peak);
      sum += weight;
      if (IS_LOG == 0) held[step][lane] = weight;
    }
  return sum;
}

// `normaliser` is the logarithm of the row's weight, or what to multiply the held weights by.
void store_batch(index_t row_start, index_t first, float row_peak, float normaliser) {
  UNROLLED(step, STEPS) {
    const index_t position = first + step * step_length();
    precise float results[RUN];
    UNROLLED(lane, RUN) {
      const float x = held[step][lane];
      results[lane] = IS_LOG != 0 ? x - row_peak - normaliser : x * normaliser;
    }
    LOCATE_IN_ROW(offset, dst, position);
    if (position < args.row_length) store_run(dst, row_start + offset, results);
  }
}

void main() {
  const Share share = thread_share();
  LOCATE_ROW(src_start, src, share.row);
  LOCATE_ROW(dst_start, dst, share.row);

  // Each thread weighs its elements against its own peak, and rescales when it meets a higher one.
  float peak = LOWEST_FINITE;
  float sum = 0;
  index_t first = share.first;
  for (;; first += batch_length()) {
    load_batch(src_start, first);
    const float earlier_peak = peak;
    peak = raise_peak(peak);
    sum = sum * weight_of(earlier_peak, peak) + weigh_batch(peak);
    if (first + batch_length() >= args.row_length) break;
  }

  const float row_peak = max_in_team(peak);
  const float rescale = weight_of(peak, row_peak);
  const float row_sum = sum_in_team(sum * rescale);
  if (share.is_spare) return;

  const float normaliser = IS_LOG != 0 ? math_log(row_sum) : math_divide(rescale, row_sum);
  for (;; first -= batch_length()) {
    store_batch(dst_start, first, row_peak, normaliser);
    if (first == share.first) break;
    load_batch(src_start, first - batch_length());
    if (IS_LOG == 0) weigh_batch(peak);
  }
}
