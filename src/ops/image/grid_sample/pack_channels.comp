// Channels-last packing: copies a planar (NCHW) tensor into pixels of VECTOR_WIDTH neighbouring
// channels (as in nChw8c), or unpacks it again. A thread moves one such pixel.
#include "ops/core/loop_nest.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(pixel, thread_index(), args.sizes);
  LOCATE(offset, pixel, args.planar_strides);
  VALUE(packed_pixels) channels[VECTOR_WIDTH];
#if PACKS
  UNROLLED(lane, VECTOR_WIDTH) channels[lane] = load(planar, offset + lane * args.channel_stride);
  store_vector(packed_pixels, thread_index() * VECTOR_WIDTH, channels);
#else
  load_vector(packed_pixels, thread_index() * VECTOR_WIDTH, channels);
  UNROLLED(lane, VECTOR_WIDTH) store(planar, offset + lane * args.channel_stride, channels[lane]);
#endif
}
