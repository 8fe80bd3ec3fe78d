// flip and roll: a strided copy with negative strides and rotated coordinates. A thread moves STEPS
// vectors of VECTOR_WIDTH elements, a workgroup's width apart.
#include "ops/core/loop_nest.glsl"

index_t position_of(uint step) {
  return ((group_index() * STEPS + step) * THREADS + gl_LocalInvocationID.x) * VECTOR_WIDTH;
}

void main() {
  uvec4 words[STEPS];
  index_t targets[STEPS];
  UNROLLED(step, STEPS) {
    UNRAVEL(coordinates, min(position_of(step), args.count - VECTOR_WIDTH), args.sizes);
    LOCATE(target, coordinates, args.dst_strides);
    UNROLLED(loop, coordinates.length()) {
      coordinates[loop] += args.rotations[loop];
      if (coordinates[loop] >= args.sizes[loop].value) coordinates[loop] -= args.sizes[loop].value;
    }
    LOCATE(source, coordinates, args.src_strides);
    words[step] = load_words(src, args.origin + source, VECTOR_WIDTH);
    targets[step] = target;
  }
  UNROLLED(step, STEPS) {
    if (position_of(step) < args.count) store_words(dst, targets[step], VECTOR_WIDTH, words[step]);
  }
}
