// grid_sample forward. A thread computes the taps of one grid point, then loops over its channels,
// VECTOR_WIDTH at a time.
#include "ops/image/grid_sample/taps.glsl"

void sample_vector(Tap taps[TAPS_AT_ONCE], index_t vec, index_t dst_offset) {
  uvec4 words[TAPS_AT_ONCE];
  UNROLLED(i, TAPS_AT_ONCE) {
    words[i] = load_words(src, vec * args.src_strides[CHANNEL] + taps[i].offset, VECTOR_WIDTH);
  }
  UNROLLED(lane, VECTOR_WIDTH) {
    T sum;
    UNROLLED(i, TAPS_AT_ONCE) {
      add_tap(sum, i, TAPS_AT_ONCE, taps[i].weight,
              decode_lane(src, words[i] & taps[i].mask, lane));
    }
    store(dst, dst_offset + (vec * VECTOR_WIDTH + lane) * args.dst_strides[CHANNEL], sum);
  }
}

void sample_vector_in_passes(index_t batch, Footprint footprints[AXES], index_t vec,
                             index_t dst_offset) {
  T sums[VECTOR_WIDTH];
  UNROLLED(lane, VECTOR_WIDTH) sums[lane] = 0;
  FOR_EACH_PASS(pass) {
    Tap taps[TAPS_AT_ONCE];
    find_taps(batch, footprints, pass, taps);
    UNROLLED(i, TAPS_AT_ONCE) {
      const uvec4 words =
          load_words(src, vec * args.src_strides[CHANNEL] + taps[i].offset, VECTOR_WIDTH);
      UNROLLED(lane, VECTOR_WIDTH)
        sums[lane] += taps[i].weight * decode_lane(src, words & taps[i].mask, lane);
    }
  }
  UNROLLED(lane, VECTOR_WIDTH)
    store(dst, dst_offset + (vec * VECTOR_WIDTH + lane) * args.dst_strides[CHANNEL], sums[lane]);
}

void main() {
  index_t point[AXES + 1], first, end;
  if (!find_point(point, first, end)) return;
  Footprint footprints[AXES];
  find_footprints(point, footprints);
  LOCATE(dst_offset, point, args.dst_strides);
#if PASSES == 1
  Tap taps[TAPS_AT_ONCE];
  find_taps(point[BATCH], footprints, 0, taps);
  [[dont_unroll]] for (index_t vec = first; vec < end; ++vec)
    sample_vector(taps, vec, dst_offset);
#else
  [[dont_unroll]] for (index_t vec = first; vec < end; ++vec)
    sample_vector_in_passes(point[BATCH], footprints, vec, dst_offset);
#endif
}
