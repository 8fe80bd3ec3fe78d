// The count, mean and variance of some elements, and `merged_in_team`, their all-reduce.

// `m2` is the sum of squared deviations from the mean.
struct Moments {
  T count;
  T mean;
  T m2;
};

// Chan's formula. An empty side is left out, as its distance from the other could overflow.
Moments merged(Moments a, Moments b) {
  const T count = a.count + b.count;
  const T delta = b.mean - a.mean;
  const T shift = delta * (b.count / count);
  const Moments both = Moments(count, a.mean + shift, a.m2 + b.m2 + delta * shift * a.count);
  return b.count == 0 ? a : a.count == 0 ? b : both;
}

#if SUBGROUP_SIZE
Moments shuffled(Moments a, uint mask) {
  return Moments(shuffle_xor(a.count, mask), shuffle_xor(a.mean, mask), shuffle_xor(a.m2, mask));
}
#endif

#define TEAM_FUNCTION merged_in_team
#define TEAM_STATE Moments
#define TEAM_COMBINE merged
#define TEAM_SHUFFLE shuffled
#include "ops/core/row_mapping/team_reduce.glsl"
