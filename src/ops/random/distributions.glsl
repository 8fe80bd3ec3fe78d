// The distributions of sample.comp. Each turns one Philox block of 128 random bits into
// VECTOR_WIDTH samples of T: four of 32 bits, or two of 64.
#if T_IS_FLOAT
#include "ops/random/variates.glsl"
#endif

#ifdef UNIFORM
void make_samples(uvec4 bits, out T samples[VECTOR_WIDTH]) {
  const T low = ROUNDED(dst_DTYPE, args.low);
  const T high = ROUNDED(dst_DTYPE, args.high);
  UNROLLED(lane, VECTOR_WIDTH) {
    precise T exact = low + unit_uniform(word_of(bits, lane)) * (high - low);
    const T rounded = ROUNDED(dst_DTYPE, exact);
    samples[lane] = rounded < high ? rounded : low;
  }
}
#endif

#if defined(NORMAL) || defined(LOG_NORMAL)
void make_samples(uvec4 bits, out T samples[VECTOR_WIDTH]) {
  UNROLLED(pair, VECTOR_WIDTH / 2) {
    const uint lane = 2 * pair;
    standard_normals(word_of(bits, lane), word_of(bits, lane + 1), samples[lane],
                     samples[lane + 1]);
  }
  UNROLLED(lane, VECTOR_WIDTH) samples[lane] = args.location + args.scale * samples[lane];
#ifdef LOG_NORMAL
  UNROLLED(lane, VECTOR_WIDTH) samples[lane] = math_exp(samples[lane]);
#endif
}
#endif

#ifdef EXPONENTIAL
// Programs take the logarithm of these samples, as for Gumbel noise, so a sample of rate 1 must not
// round to zero, even in float16.
void make_samples(uvec4 bits, out T samples[VECTOR_WIDTH]) {
  UNROLLED(lane, VECTOR_WIDTH)
    samples[lane] = args.scale * max(unit_exponential(word_of(bits, lane)), MANTISSA_STEP);
}
#endif

#ifdef GEOMETRIC
void make_samples(uvec4 bits, out T samples[VECTOR_WIDTH]) {
  UNROLLED(lane, VECTOR_WIDTH)
    samples[lane] = floor(args.scale * unit_exponential(word_of(bits, lane))) + 1;
}
#endif

#ifdef CAUCHY
void make_samples(uvec4 bits, out T samples[VECTOR_WIDTH]) {
  UNROLLED(lane, VECTOR_WIDTH) {
    samples[lane] =
        args.location + args.scale * math_tan(PI * centred_uniform(word_of(bits, lane)));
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

void make_samples(uvec4 bits, out T samples[VECTOR_WIDTH]) {
  UNROLLED(lane, VECTOR_WIDTH) {
    const uint64_t word = packUint2x32(lane == 0 ? bits.xy : bits.zw);
    samples[lane] = args.low + T(args.range == 0 ? word : multiply_high(word, args.range));
  }
}
#endif

#ifdef BERNOULLI
void make_samples(uvec4 bits, out T samples[VECTOR_WIDTH]) {
  UNROLLED(lane, VECTOR_WIDTH) samples[lane] = T(uint64_t(bits[lane]) < args.threshold);
}
#endif
