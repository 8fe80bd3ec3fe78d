// The gradient of cdist and pdist. A thread takes one coordinate of one first point, and sums over
// every second point, so it needs no atomics.
#include "ops/reduction/distance/pairs.glsl"
#include "ops/core/math/math.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(at, thread_index(), args.sizes);

  T sum = 0;
  for (Pair pair = Pair(at[2], at[1], 0); pair.second < args.second_points; ++pair.second) {
    if (IS_TRIANGLE != 0 && pair.second == pair.first) continue;
    const T difference = difference_of(pair, at[0]);
    const T distance = load(result, distance_offset(pair));
    if (difference != 0 && distance != 0) {
      sum += load(gradient, distance_offset(pair)) * (DERIVATIVE);
    }
  }
  store(dst, thread_index(), sum);
}
