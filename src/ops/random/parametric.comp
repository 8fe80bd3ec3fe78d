// dst = EXPRESSION of the parameters a and b. A thread draws one element, from blocks of random
// bits that no other uses.
#include "ops/core/loop_nest.glsl"
#include "ops/random/philox.glsl"
#include "ops/random/variates.glsl"

#ifdef COMPUTES_float16
const T LEAST_NORMAL = 1.0 / (1u << 14);
#elif defined(COMPUTES_float64)
const T LEAST_NORMAL = 2.2250738585072014e-308lf;
#else
const T LEAST_NORMAL = uintBitsToFloat(0x00800000u);
#endif

const uint POSITION_BITS = 44;
uint blocks_used = 0;

Word next_word() {
  const uint64_t block = uint64_t(blocks_used++) << POSITION_BITS | thread_index();
  return word_of(philox(args.philox_seed, args.philox_offset, block), 0);
}

#include "ops/random/rejection_sampling.glsl"

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(coordinates, thread_index(), args.sizes);
  LOCATE(dst_offset, coordinates, args.dst_strides);
  LOCATE(a_offset, coordinates, args.a_strides);
  LOCATE(b_offset, coordinates, args.b_strides);
  const T a = load(in_a, a_offset);
  const T b = load(in_b, b_offset);
  store(dst, dst_offset, EXPRESSION);
}
