// Each distribution turns 128 random bits into RUN samples of T: four of 32 bits, or two of 64.

uint64_t wide_word(uvec4 bits, uint lane) { return packUint2x32(lane == 0 ? bits.xy : bits.zw); }

// In [0, 1), with as many bits as T holds.
#ifdef T_IS_float64
T fraction(uvec4 bits, uint lane) { return T(wide_word(bits, lane) >> 11) / T(1ul << 53); }
#elif T_IS_FLOAT
T fraction(uvec4 bits, uint lane) { return T(bits[lane] >> 8) * (1.0 / (1u << 24)); }
#endif

#ifdef UNIFORM
void make_samples(uvec4 bits, out T samples[RUN]) {
  const T low = ROUNDED(dst_DTYPE, args.low);
  const T high = ROUNDED(dst_DTYPE, args.high);
  UNROLLED(lane, RUN) {
    precise T exact = low + fraction(bits, lane) * (high - low);
    const T rounded = ROUNDED(dst_DTYPE, exact);
    samples[lane] = rounded < high ? rounded : low;
  }
}
#endif

#ifdef NORMAL
#include "ops/math/math.glsl"

const float FULL_TURN = 6.28318530718;
const float WORD_VALUES = 4294967296.0;

// The Box-Muller transform. The radius uses all 32 bits, which lets the tails reach 6.7 deviations.
void make_samples(uvec4 bits, out T samples[RUN]) {
  UNROLLED(pair, RUN / 2) {
    const float above_zero = (float(bits[2 * pair]) + 0.5) * (1 / WORD_VALUES);
    const float radius = math_sqrt(-2 * math_log(above_zero)) * args.deviation;
    const float angle = (fraction(bits, 2 * pair + 1) - 0.5) * FULL_TURN;
    samples[2 * pair] = args.mean + radius * math_cos(angle);
    samples[2 * pair + 1] = args.mean + radius * math_sin(angle);
  }
}
#endif

#ifdef INTEGERS
// The upper half of the 128-bit product.
uint64_t multiply_high(uint64_t a, uint64_t b) {
  const u64vec2 x = u64vec2(unpackUint2x32(a));
  const u64vec2 y = u64vec2(unpackUint2x32(b));
  const uint64_t first = x[1] * y[0] + (x[0] * y[0] >> 32);
  const uint64_t second = x[0] * y[1] + (first & 0xFFFFFFFFul);
  return x[1] * y[1] + (first >> 32) + (second >> 32);
}

void make_samples(uvec4 bits, out T samples[RUN]) {
  UNROLLED(lane, RUN) {
    const uint64_t word = wide_word(bits, lane);
    samples[lane] = args.low + T(args.range == 0 ? word : multiply_high(word, args.range));
  }
}
#endif

#ifdef BERNOULLI
void make_samples(uvec4 bits, out T samples[RUN]) {
  UNROLLED(lane, RUN) samples[lane] = T(uint64_t(bits[lane]) < args.threshold);
}
#endif
