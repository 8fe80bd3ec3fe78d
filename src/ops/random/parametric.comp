// Samples a distribution whose parameters, a and b, differ for each element: dst = EXPRESSION. A
// thread draws one element from its own Philox subsequence, so it can use as many random words as
// rejection sampling needs.
#include "ops/core/loop_nest.glsl"
#include "ops/random/philox.glsl"
#include "ops/random/variates.glsl"

#ifdef COMPUTES_float16
const T MIN_NORMAL = 1.0 / (1u << 14);
#elif defined(COMPUTES_float64)
const T MIN_NORMAL = 2.2250738585072014e-308lf;
#else
const T MIN_NORMAL = 1.1754943508222875e-38;
#endif

// The low bits of a Philox block's number are the element's position, and the high bits count the
// blocks that its thread has used.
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
