// The twiddle factors of all stages of a Stockham transform. A thread computes one. The stage that
// joins transforms of `span` points finds the factor of a leg and a column at leg * span + column,
// so its loads coalesce. `spans` ends in the whole length, repeated.
#include "ops/fft/roots.glsl"

void main() {
  const uint entry = uint(thread_index());
  const uint points = uint(args.root_order);
  if (entry >= points) return;
  uint span = 1, next_span = points;
  UNROLLED(stage, args.spans.length()) {
    const uint candidate = uint(args.spans[stage]);
    if (candidate <= entry) span = candidate;
    if (candidate > entry) next_span = min(next_span, candidate);
  }
  store(dst, entry, root(entry / span * (entry % span) * (points / next_span)));
}
