// grid_sample forward. A thread computes the taps of one grid point, then loops over its channels,
// VECTOR_WIDTH at a time.
#include "ops/image/grid_sample/taps.glsl"

void sample_vector(Tap taps[ALL_TAPS], index_t vec, index_t dst_offset) {
  uvec4 words[ALL_TAPS];
  UNROLLED(i, ALL_TAPS) {
    words[i] = load_words(src, vec * args.src_strides[CHANNEL] + taps[i].offset, VECTOR_WIDTH);
  }
  UNROLLED(lane, VECTOR_WIDTH) {
    T sum;
    UNROLLED(i, ALL_TAPS) {
      add_tap(sum, i, ALL_TAPS, taps[i].weight, decode_lane(src, words[i] & taps[i].mask, lane));
    }
    store(dst, dst_offset + (vec * VECTOR_WIDTH + lane) * args.dst_strides[CHANNEL], sum);
  }
}

void main() {
  index_t point[AXES + 1], first, end;
  if (!find_point(point, first, end)) return;
  Tap taps[ALL_TAPS];
  find_taps(point, taps);
  LOCATE(dst_offset, point, args.dst_strides);
  [[dont_unroll]] for (index_t vec = first; vec < end; ++vec)
    sample_vector(taps, vec, dst_offset);
}
