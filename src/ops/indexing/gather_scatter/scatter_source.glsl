// What an element of a scatter's source brings to its place.
#include "ops/indexing/gather_scatter/combine.glsl"

T contribution(index_t offset) {
#if COMBINE == SUM
  precise const T scaled = T(load(dense, offset)) * args.alpha;
  return scaled;
#else
  return T(load(dense, offset));
#endif
}
