// Standard random variables of type T, each from a Word of random bits that is as wide.
#ifndef VARIATES_GLSL
#define VARIATES_GLSL
#include "ops/core/math/math.glsl"

#ifdef T_IS_float64
#define Word uint64_t
#define SignedWord int64_t
const int WORD_BITS = 64;
const int DIGITS = 53;
const T HALF_TURN = 3.141592653589793lf;
Word word_of(uvec4 bits, uint lane) { return packUint2x32(lane == 0 ? bits.xy : bits.zw); }
#else
#define Word uint
#define SignedWord int
const int WORD_BITS = 32;
const int DIGITS = 24;
const T HALF_TURN = 3.14159265;
Word word_of(uvec4 bits, uint lane) { return bits[lane]; }
#endif

const T LAST_DIGIT = 1 / T(Word(1) << DIGITS);
const T LAST_BIT = 0.5 / T(Word(1) << WORD_BITS - 1);

// In [0, 1), with as many bits as T holds.
T fraction(Word word) { return T(word >> WORD_BITS - DIGITS) * LAST_DIGIT; }

// In (-1/2, 1/2).
T centred(Word word) { return (T(SignedWord(word) >> WORD_BITS - DIGITS) + 0.5) * LAST_DIGIT; }

// In (0, 1]. Near zero it uses every bit, which lets normal tails reach 6.7 deviations in float32.
T above_zero(Word word) { return (T(word) + 0.5) * LAST_BIT; }

// Never zero, and as fine at either end as a Word allows.
T unit_exponential(Word word) {
  return SignedWord(word) < 0 ? -math_log1p(-above_zero(~word)) : -math_log(above_zero(word));
}

// Two independent ones, by the Box-Muller transform.
void unit_normals(Word radius_word, Word angle_word, out T first, out T second) {
  const T radius = math_sqrt(-2 * math_log(above_zero(radius_word)));
  const T angle = 2 * HALF_TURN * (fraction(angle_word) - 0.5);
  first = radius * math_cos(angle);
  second = radius * math_sin(angle);
}

#endif
