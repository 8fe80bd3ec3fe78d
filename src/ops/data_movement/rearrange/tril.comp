// tril: dst is src on and below a diagonal, and 0 above. triu runs it on transposed views. A thread
// takes STEPS elements, a workgroup's width apart.
#include "ops/core/loop_nest.glsl"

index_t position_of(uint step) {
  return (group_index() * STEPS + step) * THREADS + gl_LocalInvocationID.x;
}

void main() {
  VALUE(src) values[STEPS];
  index_t targets[STEPS];
  UNROLLED(step, STEPS) {
    UNRAVEL(coordinates, position_of(step), args.sizes);
    LOCATE(target, coordinates, args.dst_strides);
    LOCATE(source, coordinates, args.src_strides);
    // This is column - row. Adding the number of rows makes it positive for the unsigned
    // comparison.
    LOCATE(diagonal, coordinates, args.diagonal_strides);
    const bool is_kept = position_of(step) < args.count && args.rows + diagonal <= args.last_kept;
    values[step] = is_kept ? load(src, source) : VALUE(src)(0);
    targets[step] = target;
  }
  UNROLLED(step, STEPS) {
    if (position_of(step) < args.count) store(dst, targets[step], values[step]);
  }
}
