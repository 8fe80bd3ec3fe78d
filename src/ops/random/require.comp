// Reports any element that does not meet CONDITION. A thread tests one.
#include "ops/core/indexing.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(offset, coordinates, args.strides);
  const VALUE(src) a = load(src, offset);
  if (isnan(a) || !(CONDITION)) report(0, 0);
}
