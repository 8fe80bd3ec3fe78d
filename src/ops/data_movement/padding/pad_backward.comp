// The backward pass of reflection and replication padding, as a gather. Each input pixel sums the
// gradients of its copies. For a complex T, T(1) weighs each part by 1.
#include "ops/core/separable_filter/separable.glsl"

#if REFLECTS
// A pixel has up to three copies along an axis, numbered from left to right. Those that fall inside
// the padded image are consecutive.
const int IN_FIRST_MIRROR = 0, ORIGINAL = 1, IN_LAST_MIRROR = 2, COPIES = 3;

Tap filter_tap(uint axis, int at, int copy) {
  const int last = args.dst_sizes[axis] - 1;
  const int place = copy == IN_FIRST_MIRROR ? -at : copy == ORIGINAL ? at : last + (last - at);
  return Tap(args.before[axis] + place, T(1));
}

Span filter_span(uint axis, int at) {
  int first = 0, end = 0;
  UNROLLED(copy, COPIES) {
    const int source = filter_tap(axis, at, int(copy)).source;
    first += int(source < 0);
    end += int(source < args.src_sizes[axis]);
  }
  return Span(max(first, at == 0 ? ORIGINAL : IN_FIRST_MIRROR),
              min(end, at == args.dst_sizes[axis] - 1 ? IN_LAST_MIRROR : COPIES));
}
#else
Tap filter_tap(uint axis, int at, int source) { return Tap(source, T(1)); }

Span filter_span(uint axis, int at) {
  const int original = args.before[axis] + at, padded = args.src_sizes[axis];
  return Span(at == 0 ? 0 : max(original, 0),
              at == args.dst_sizes[axis] - 1 ? padded : min(original + 1, padded));
}
#endif
