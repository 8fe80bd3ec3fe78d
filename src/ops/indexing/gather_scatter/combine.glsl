// How a value joins what is held. The numbers are those of ops::Combine.
#include "ops/core/math/math.glsl"

#define REPLACE 0
#define SUM 1
#define PRODUCT 2
#define MAXIMUM 3
#define MINIMUM 4

T combined(T held, T value) {
#if COMBINE == REPLACE
  return value;
#elif COMBINE == SUM
  precise const T sum = held + value;
  return sum;
#elif COMBINE == PRODUCT
  return held * value;
#elif COMBINE == MAXIMUM
  return math_maximum(held, value);
#else
  return math_minimum(held, value);
#endif
}
