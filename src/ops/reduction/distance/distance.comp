// cdist and pdist. A thread computes the p-norm distance of one pair of points, with a norm from
// the reduction table.
#include "ops/reduction/distance/pairs.glsl"
#include "ops/reduction/reduce/reduction_state.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(at, thread_index(), args.sizes);
  const Pair pair = Pair(at[2], at[1], at[0]);
  if (IS_TRIANGLE != 0 && pair.second <= pair.first) return;

  State a = IDENTITY;
  for (index_t coordinate = 0; coordinate < args.coordinates; ++coordinate) {
    const T element = difference_of(pair, coordinate), x = element;
    a = UPDATE;
  }
  store(dst, distance_offset(pair), FINISH);
}
