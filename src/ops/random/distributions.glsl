// Each distribution turns 128 random bits into RUN samples of T: four of 32 bits, or two of 64.
#include "ops/random/variates.glsl"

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

#if defined(NORMAL) || defined(LOG_NORMAL)
void make_samples(uvec4 bits, out T samples[RUN]) {
  const vec4 normals = vec4(unit_normals(bits.x, bits.y), unit_normals(bits.z, bits.w));
  UNROLLED(lane, RUN) samples[lane] = args.location + args.scale * normals[lane];
#ifdef LOG_NORMAL
  UNROLLED(lane, RUN) samples[lane] = math_exp(samples[lane]);
#endif
}
#endif

#ifdef EXPONENTIAL
// Programs take its logarithm, so a unit sample must not round to zero even in float16.
const float LEAST_SAMPLE = 1.0 / (1u << 24);

void make_samples(uvec4 bits, out T samples[RUN]) {
  UNROLLED(lane, RUN) samples[lane] = args.scale * max(unit_exponential(bits[lane]), LEAST_SAMPLE);
}
#endif

#ifdef GEOMETRIC
void make_samples(uvec4 bits, out T samples[RUN]) {
  UNROLLED(lane, RUN) samples[lane] = floor(args.scale * unit_exponential(bits[lane])) + 1;
}
#endif

#ifdef CAUCHY
void make_samples(uvec4 bits, out T samples[RUN]) {
  UNROLLED(lane, RUN) {
    samples[lane] = args.location + args.scale * math_tan(HALF_TURN * centred(bits[lane]));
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
