// Fills a view with samples of one distribution. A thread turns one Philox block into VECTOR_WIDTH
// elements that are consecutive in row-major order.
#include "ops/core/loop_nest.glsl"
#include "ops/random/distributions.glsl"
#include "ops/random/philox.glsl"

void main() {
  const index_t first = thread_index() * VECTOR_WIDTH;
  if (first >= args.count) return;
  T samples[VECTOR_WIDTH];
  make_samples(philox(args.philox_seed, args.philox_offset, thread_index()), samples);
#if IS_VECTORIZED
  if (first + VECTOR_WIDTH <= args.count) {
    VALUE(dst) vec[VECTOR_WIDTH];
    UNROLLED(lane, VECTOR_WIDTH) vec[lane] = PASTE(dst_DTYPE, _from)(samples[lane]);
    store_vector(dst, first, vec);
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
