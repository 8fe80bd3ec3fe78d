// Indexes pairs of points and their distances, for cdist, pdist and their gradients.
#include "ops/core/loop_nest.glsl"

struct Pair {
  index_t batch;
  index_t first;
  index_t second;
};

#define load_point(b, pair, coordinate)                                                  \
  load(b, pair.batch* args.PASTE(b, _strides)[0] + pair.b * args.PASTE(b, _strides)[1] + \
              (coordinate) * args.PASTE(b, _strides)[2])

T difference_of(Pair pair, index_t coordinate) {
  precise T difference = load_point(first, pair, coordinate) - load_point(second, pair, coordinate);
  return difference;
}

// The offset of a pair's distance. In a triangle, the two points must differ.
index_t distance_offset(Pair pair) {
#if IS_TRIANGLE
  const index_t row = min(pair.first, pair.second), column = max(pair.first, pair.second);
  return row * args.second_points - row * (row + 1) / 2 + (column - row - 1);
#else
  return (pair.batch * args.sizes[1].value + pair.first) * args.second_points + pair.second;
#endif
}
