// Copies planes into pixels of RUN channels. A thread makes one such pixel.
#include "ops/core/indexing.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(pixel, thread_index(), args.sizes);
  LOCATE(offset, pixel, args.src_strides);
  VALUE(src) channels[RUN];
  UNROLLED(lane, RUN) channels[lane] = load(src, offset + lane * args.channel_stride);
  store_run(dst, thread_index() * RUN, channels);
}
