// Reflection and replication padding, as a separable filter with one tap for each output. T is an
// integer type, so bits pass through the sum unchanged.
#include "ops/core/separable_filter/separable.glsl"

Span filter_span(uint axis, int at) { return Span(0, 1); }

Tap filter_tap(uint axis, int at, int number) {
  const int last = args.src_sizes[axis] - 1;
  const int source = at - args.before[axis];
  return Tap(REFLECTS != 0 ? last - abs(last - abs(source)) : clamp(source, 0, last), T(1));
}
