// Copies planes into pixels of RUN channels, or back. A thread moves one such pixel.
#include "ops/core/loop_nest.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(pixel, thread_index(), args.sizes);
  LOCATE(offset, pixel, args.plane_strides);
  VALUE(pixels) channels[RUN];
#if TO_PIXELS
  UNROLLED(lane, RUN) channels[lane] = load(planes, offset + lane * args.channel_stride);
  store_run(pixels, thread_index() * RUN, channels);
#else
  load_run(pixels, thread_index() * RUN, channels);
  UNROLLED(lane, RUN) store(planes, offset + lane * args.channel_stride, channels[lane]);
#endif
}
