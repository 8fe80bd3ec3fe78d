// Copies sequences between a jagged tensor and a padded one. A thread moves one feature at
// ROWS_PER_THREAD positions of a sequence, and leaves the padding alone.
#include "ops/core/loop_nest.glsl"
#include "ops/reduction/segments/bounds.glsl"

const uint FEATURE = 0, BLOCK = 1, SEQUENCE = 2;

void main() {
  UNRAVEL(coords, thread_index(), args.loops);
  if (coords[SEQUENCE] >= args.loops[SEQUENCE].value) return;
  index_t begin, end;
  find_segment(coords[SEQUENCE], begin, end);
  const index_t positions = min(end - begin, args.max_length);
  UNROLLED(row, ROWS_PER_THREAD) {
    const index_t position = coords[BLOCK] * ROWS_PER_THREAD + row;
    const index_t in_values =
        (begin + position) * args.value_strides[0] + coords[FEATURE] * args.value_strides[1];
    const index_t in_padded = coords[SEQUENCE] * args.padded_strides[0] +
                              position * args.padded_strides[1] +
                              coords[FEATURE] * args.padded_strides[2];
#if IS_TO_PADDED
    if (position < positions) store(dst, in_padded, load(src, in_values));
#else
    if (position < positions) store(dst, in_values, load(src, in_padded));
#endif
  }
}
