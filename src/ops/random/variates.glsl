// Turns random bits into uniform, exponential and normal variates of type T. A Word is an unsigned
// integer as wide as T.
#ifndef VARIATES_GLSL
#define VARIATES_GLSL
#include "ops/core/math/math.glsl"

#ifdef T_IS_float64
#define Word uint64_t
#define SignedWord int64_t
const int WORD_BITS = 64;
const int MANTISSA_BITS = 53;
const T PI = 3.141592653589793lf;
Word word_of(uvec4 bits, uint lane) { return packUint2x32(lane == 0 ? bits.xy : bits.zw); }
#else
#define Word uint
#define SignedWord int
const int WORD_BITS = 32;
const int MANTISSA_BITS = 24;
const T PI = 3.14159265;
Word word_of(uvec4 bits, uint lane) { return bits[lane]; }
#endif

const T MANTISSA_STEP = 1 / T(Word(1) << MANTISSA_BITS);
const T WORD_STEP = 0.5 / T(Word(1) << WORD_BITS - 1);

// Uniform in [0, 1), with as many random bits as T's mantissa holds.
T unit_uniform(Word word) { return T(word >> WORD_BITS - MANTISSA_BITS) * MANTISSA_STEP; }

// Uniform in (-1/2, 1/2).
T centred_uniform(Word word) {
  return (T(SignedWord(word) >> WORD_BITS - MANTISSA_BITS) + 0.5) * MANTISSA_STEP;
}

// Uniform in (0, 1]. Near zero it uses every bit of the word, which lets the tails of a float32
// normal reach 6.7 standard deviations.
T positive_uniform(Word word) { return (T(word) + 0.5) * WORD_STEP; }

// Exp(1) by inverse transform. It is never zero, and both tails use the Word's full resolution.
T unit_exponential(Word word) {
  return SignedWord(word) < 0 ? -math_log1p(-positive_uniform(~word))
                              : -math_log(positive_uniform(word));
}

// Two independent standard normal samples, by the Box-Muller transform.
void standard_normals(Word radius_word, Word angle_word, out T first, out T second) {
  const T radius = math_sqrt(-2 * math_log(positive_uniform(radius_word)));
  const T angle = 2 * PI * (unit_uniform(angle_word) - 0.5);
  first = radius * math_cos(angle);
  second = radius * math_sin(angle);
}

#endif
