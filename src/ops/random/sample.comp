// Fills a view from a distribution. A thread turns one block of random bits into the RUN elements
// that follow each other in row-major order.
#include "ops/core/loop_nest.glsl"
#include "ops/random/distributions.glsl"
#include "ops/random/philox.glsl"

void main() {
  const index_t first = thread_index() * RUN;
  if (first >= args.count) return;
  T samples[RUN];
  make_samples(philox(args.seed, args.draw, thread_index()), samples);
#if HAS_RUNS
  if (first + RUN <= args.count) {
    VALUE(dst) run[RUN];
    UNROLLED(lane, RUN) run[lane] = PASTE(dst_DTYPE, _from)(samples[lane]);
    store_run(dst, first, run);
    return;
  }
#endif
  UNROLLED(lane, RUN) {
    if (first + lane >= args.count) break;
    UNRAVEL(coordinates, first + lane, args.sizes);
    LOCATE(offset, coordinates, args.strides);
    store(dst, offset, samples[lane]);
  }
}
