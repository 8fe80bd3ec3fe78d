// Loads an element of a scatter's source, and scales it by alpha for a sum.
#include "ops/indexing/gather_scatter/combine.glsl"

T contribution(index_t offset) {
#if COMBINE == SUM
  precise const T scaled = T(load(dense, offset)) * args.alpha;
  return scaled;
#else
  return T(load(dense, offset));
#endif
}
