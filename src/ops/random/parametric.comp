// dst = EXPRESSION of the parameters a and b. A thread draws one element, from blocks of random
// bits that no other uses.
#include "ops/core/indexing.glsl"
#include "ops/random/philox.glsl"

#ifdef COMPUTES_float16
const float LEAST_NORMAL = 1.0 / (1u << 14);
#else
const float LEAST_NORMAL = uintBitsToFloat(0x00800000u);
#endif

const uint POSITION_BITS = 44;
uint blocks_used = 0;

uvec4 next_bits() {
  return philox(args.seed, args.draw, uint64_t(blocks_used++) << POSITION_BITS | thread_index());
}

#include "ops/random/rejection.glsl"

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
