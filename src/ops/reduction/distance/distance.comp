// The distance between two points, by a norm of the reduction table. A thread a pair.
#include "ops/reduction/distance/pairs.glsl"
#include "ops/reduction/reduce/reduction_state.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(at, thread_index(), args.sizes);
  const Pair pair = Pair(at[2], at[1], at[0]);
  if (IS_TRIANGLE != 0 && pair.second <= pair.first) return;

  State a = IDENTITY;
  for (index_t coordinate = 0; coordinate < args.coordinates; ++coordinate) {
    const T element = gap_of(pair, coordinate), x = element;
    a = ENTER;
  }
  store(dst, place_of(pair), FINISH);
}
