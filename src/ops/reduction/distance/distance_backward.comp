// The gradient of the first points. A thread takes one coordinate of one, and visits every second
// point.
#include "ops/reduction/distance/pairs.glsl"
#include "ops/core/math/math.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(at, thread_index(), args.sizes);

  T sum = 0;
  for (Pair pair = Pair(at[2], at[1], 0); pair.second < args.second_points; ++pair.second) {
    if (IS_TRIANGLE != 0 && pair.second == pair.first) continue;
    const T gap = gap_of(pair, at[0]);
    const T distance = load(result, place_of(pair));
    if (gap != 0 && distance != 0) sum += load(gradient, place_of(pair)) * (SLOPE);
  }
  store(dst, thread_index(), sum);
}
