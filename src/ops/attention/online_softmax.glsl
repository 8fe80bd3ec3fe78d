// The pieces of a softmax that is summed in parts, each against a peak of its own.
#include "ops/core/math/math.glsl"

// Peaks start here and not at -infinity, so that a masked score never meets inf - inf. What `max`
// makes of a NaN is of no account, since that reaches the result through the weights.
const float LOWEST_FINITE = uintBitsToFloat(0xFF7FFFFFu);

float weight_of(float score, float peak) {
  precise float below = score - peak;
  return math_activation_exp(below);
}

// For the weights of a query, which add up to nothing if all of its keys are masked.
float normaliser_of(float sum) { return sum == 0 ? 0 : math_divide(1.0, sum); }
float log_sum_of(float sum, float peak) { return sum == 0 ? INFINITY : peak + math_log(sum); }
