// Online softmax, as FlashAttention uses it. Each query keeps a running row max of its scores and a
// running row sum of exp(score - row max). When the max rises, whatever has been summed is rescaled
// by exp(old max - new max).
#include "ops/core/math/math.glsl"

// A row max starts here and not at -infinity, so that a masked score never gives inf - inf. It does
// not matter whether `max` keeps a NaN score, because the NaN reaches the result through its
// probability.
const float LOWEST_FINITE = -3.4028234663852886e38;

float shifted_exp(float score, float row_max) {
  precise float difference = score - row_max;
  return math_activation_exp(difference);
}

// The row sum is zero when all of a query's keys are masked. Such a query gets a result of zeros,
// and a logsumexp that makes all of its probabilities zero in the backward pass.
float normaliser_of(float row_sum) { return row_sum == 0 ? 0 : math_divide(1.0, row_sum); }

#ifdef IS_FLEX
// FlexAttention's callers see the logsumexp, and want it in base 2.
float logsumexp_of(float row_sum, float row_max) {
  return row_sum == 0 ? -INFINITY : (row_max + math_log(row_sum)) * MATH_LOG2_E;
}
float natural_logsumexp(float stored) { return stored == -INFINITY ? INFINITY : stored * MATH_LN2; }
#else
float logsumexp_of(float row_sum, float row_max) {
  return row_sum == 0 ? INFINITY : row_max + math_log(row_sum);
}
#define natural_logsumexp(stored) (stored)
#endif
