// The reduction operator of a scatter or a segmented reduction. The numbers are those of
// ops::Combine.
#include "ops/core/math/math.glsl"

#define REPLACE 0
#define SUM 1
#define PRODUCT 2
#define MAXIMUM 3
#define MINIMUM 4

T combined(T current, T value) {
#if COMBINE == REPLACE
  return value;
#elif COMBINE == SUM
  precise const T sum = current + value;
  return sum;
#elif COMBINE == PRODUCT
  return math_multiply(current, value);
#elif COMBINE == MAXIMUM
  return math_maximum(current, value);
#else
  return math_minimum(current, value);
#endif
}
