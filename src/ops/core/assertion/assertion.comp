// A device-side assert: reports a fault if any element fails CONDITION. A thread tests STEPS
// elements, a workgroup's width apart.
#include "ops/core/loop_nest.glsl"

void main() {
  bool holds = true;
  UNROLLED(step, STEPS) {
    const index_t i = (group_index() * STEPS + step) * THREADS + gl_LocalInvocationID.x;
    UNRAVEL(coordinates, min(i, args.count - 1), args.sizes);
    LOCATE(offset, coordinates, args.strides);
    const VALUE(src) x = load(src, offset);
    holds = holds && (CONDITION);
  }
  if (!holds) report(0, 0);
}
