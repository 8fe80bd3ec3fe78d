// grid_sample backward, for the grid. A thread takes one grid point. For each tap it accumulates
// the dot product of the input pixel and grad_out over all channels, and then multiplies those by
// the derivatives of the taps' weights.
#include "ops/image/grid_sample/taps.glsl"

void accumulate_vector(Tap taps[TAPS_AT_ONCE], index_t vec, index_t dst_offset,
                       inout T accumulators[TAPS_AT_ONCE]) {
  uvec4 words[TAPS_AT_ONCE];
  UNROLLED(i, TAPS_AT_ONCE) {
    words[i] = load_words(src, vec * args.src_strides[CHANNEL] + taps[i].offset, VECTOR_WIDTH);
  }
  UNROLLED(lane, VECTOR_WIDTH) {
    const T gradient =
        load(grad_out, dst_offset + (vec * VECTOR_WIDTH + lane) * args.dst_strides[CHANNEL]);
    UNROLLED(i, TAPS_AT_ONCE) accumulators[i] += gradient * decode_lane(src, words[i], lane);
  }
}

void main() {
  index_t point[AXES + 1], first, end;
  if (!find_point(point, first, end)) return;
  Footprint footprints[AXES];
  find_footprints(point, footprints);
  LOCATE(dst_offset, point, args.dst_strides);
  T totals[AXES];
  UNROLLED(axis, AXES) totals[axis] = 0;
  FOR_EACH_PASS(pass) {
    Tap taps[TAPS_AT_ONCE];
    find_taps(point[BATCH], footprints, pass, taps);
    T accumulators[TAPS_AT_ONCE];
    UNROLLED(i, TAPS_AT_ONCE) accumulators[i] = 0;
    [[dont_unroll]] for (index_t vec = first; vec < end; ++vec)
      accumulate_vector(taps, vec, dst_offset, accumulators);
    UNROLLED(axis, AXES) {
      UNROLLED(i, TAPS_AT_ONCE)
        totals[axis] += taps[i].mask != 0 ? taps[i].derivatives[axis] * accumulators[i] : 0;
    }
  }

  LOCATE(offset, point, args.grad_grid_strides);
  UNROLLED(axis, AXES)
    store(grad_grid, offset + axis * args.grad_grid_strides[CHANNEL], totals[axis]);
}
