// Fills a view from a distribution. A thread turns one block of random bits into the VECTOR_WIDTH
// elements that follow each other in row-major order.
#include "ops/core/loop_nest.glsl"
#include "ops/random/distributions.glsl"
#include "ops/random/philox.glsl"

void main() {
  const index_t first = thread_index() * VECTOR_WIDTH;
  if (first >= args.count) return;
  T samples[VECTOR_WIDTH];
  make_samples(philox(args.philox_seed, args.philox_offset, thread_index()), samples);
#if HAS_RUNS
  if (first + VECTOR_WIDTH <= args.count) {
    VALUE(dst) run[VECTOR_WIDTH];
    UNROLLED(lane, VECTOR_WIDTH) run[lane] = PASTE(dst_DTYPE, _from)(samples[lane]);
    store_vector(dst, first, run);
    return;
  }
#endif
  UNROLLED(lane, VECTOR_WIDTH) {
    if (first + lane >= args.count) break;
    UNRAVEL(coordinates, first + lane, args.sizes);
    LOCATE(offset, coordinates, args.strides);
    store(dst, offset, samples[lane]);
  }
}
