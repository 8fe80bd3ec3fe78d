// grid_sample backward, for the grid. A thread takes one grid point. For each tap it accumulates
// the dot product of the input pixel and grad_out over all channels, and then multiplies those by
// the derivatives of the taps' weights.
#include "ops/image/grid_sample/taps.glsl"

void accumulate_vector(Tap taps[ALL_TAPS], index_t vec, index_t dst_offset,
                       inout T accumulators[ALL_TAPS]) {
  uvec4 words[ALL_TAPS];
  UNROLLED(i, ALL_TAPS) {
    words[i] = load_words(src, vec * args.src_strides[CHANNEL] + taps[i].offset, VECTOR_WIDTH);
  }
  UNROLLED(lane, VECTOR_WIDTH) {
    const T gradient =
        load(grad_out, dst_offset + (vec * VECTOR_WIDTH + lane) * args.dst_strides[CHANNEL]);
    UNROLLED(i, ALL_TAPS) accumulators[i] += gradient * decode_lane(src, words[i], lane);
  }
}

void main() {
  index_t point[AXES + 1], first, end;
  if (!find_point(point, first, end)) return;
  Tap taps[ALL_TAPS];
  find_taps(point, taps);
  LOCATE(dst_offset, point, args.dst_strides);
  T accumulators[ALL_TAPS];
  UNROLLED(i, ALL_TAPS) accumulators[i] = 0;
  [[dont_unroll]] for (index_t vec = first; vec < end; ++vec)
    accumulate_vector(taps, vec, dst_offset, accumulators);

  LOCATE(offset, point, args.grad_grid_strides);
  UNROLLED(axis, AXES) {
    T total = 0;
    UNROLLED(i, ALL_TAPS)
      total += taps[i].mask != 0 ? taps[i].derivatives[axis] * accumulators[i] : 0;
    store(grad_grid, offset + axis * args.grad_grid_strides[CHANNEL], total);
  }
}
