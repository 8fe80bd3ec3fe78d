// Division and scaling of T, real or complex, that neither overflow nor underflow on the way.
#ifndef LINALG_SCALARS_GLSL
#define LINALG_SCALARS_GLSL
#include "ops/core/math/math.glsl"
#include "ops/core/math/field.glsl"

#define ZERO T(0)
#define ONE T_FROM(1)

// exponent_of() is the floor of the logarithm, held to the range in which both 2^e and 2^-e are
// normal.
#if defined(T_IS_float64) || defined(T_IS_complex128)
const int MAX_EXPONENT = 1022;
#define power_of_two math_wide_power_of_two
int exponent_of(double x) {
  return clamp(int(unpackDouble2x32(x).y >> 20 & 0x7FFu) - 1023, -MAX_EXPONENT, MAX_EXPONENT);
}
#else
const int MAX_EXPONENT = 126;
#define power_of_two math_power_of_two
int exponent_of(float x) {
  return clamp(int(floatBitsToUint(x) >> 23 & 0xFFu) - 127, -MAX_EXPONENT, MAX_EXPONENT);
}
#endif

T_REAL ratio(T_REAL a, T_REAL b) { return math_divide(a, b); }

#if T_IS_COMPLEX
int exponent_of(T z) { return max(exponent_of(z.x), exponent_of(z.y)); }
T ratio(T a, T_REAL b) { return T(math_divide(a.x, b), math_divide(a.y, b)); }

// Without fused products, z / z is exactly 1, so equal rows cancel.
precise T ratio(T a, T b) {
  const T_REAL scale = power_of_two(-exponent_of(b));
  const T p = a * scale, q = b * scale;
  precise T product = T(p.x * q.x + p.y * q.y, p.y * q.x - p.x * q.y);
  precise T_REAL square = q.x * q.x + q.y * q.y;
  return ratio(product, square);
}
#endif

// What LAPACK compares in place of the modulus.
T_REAL taxicab(T x) { return abs(real_part(x)) + abs(imaginary_part(x)); }

// Both values are computed, so an unrolled loop has no branch.
T choose(bool condition, T chosen, T other) { return condition ? chosen : other; }

T conjugate_if(bool condition, T x) { return choose(condition, conjugate(x), x); }

#endif
