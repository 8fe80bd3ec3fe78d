// Building blocks of the math functions: exponent and significand manipulation, and Horner's rule.

const uint MATH_SIGN_BIT = 0x80000000u;
const int MATH_MANTISSA_BITS = 23;
const int MATH_EXPONENT_BIAS = 127;

// Adding this to a number below 2^22 rounds it to an integer, which the sum's low bits then hold.
const float MATH_ROUNDER = 12582912.0;

// Returns 2^exponent, for an exponent from -126 to 127.
float math_power_of_two(int exponent) {
  return intBitsToFloat(exponent + MATH_EXPONENT_BIAS << MATH_MANTISSA_BITS);
}

// x * 2^exponent, for an exponent from -252 to 254. Unlike ldexp, it may overflow.
precise float math_scale(float x, int exponent) {
  const int first = exponent >> 1;
  return x * math_power_of_two(first) * math_power_of_two(exponent - first);
}

// Keeps the leading half of the significand, as in Dekker's split. The product of two halves is
// exact.
float math_head(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }

bool math_signbit(float x) { return floatBitsToInt(x) < 0; }

float math_copysign(float magnitude, float sign_source) {
  return uintBitsToFloat(floatBitsToUint(magnitude) & ~MATH_SIGN_BIT |
                         floatBitsToUint(sign_source) & MATH_SIGN_BIT);
}

// c0 + c1 x + c2 x^2 + ... For a longer one, pass another polynomial as the last coefficient.
float math_polynomial(float x, float c0, float c1, float c2) { return fma(fma(c2, x, c1), x, c0); }

float math_polynomial(float x, float c0, float c1, float c2, float c3) {
  return math_polynomial(x, c0, c1, fma(c3, x, c2));
}

float math_polynomial(float x, float c0, float c1, float c2, float c3, float c4) {
  return math_polynomial(x, c0, c1, c2, fma(c4, x, c3));
}

// Beyond this, x^2 + 1 rounds to x^2 at either precision.
const float MATH_DWARFS_ONE = 268435456.0;

// Constants for either precision. They are macros, because a shader that declared a double would
// need a device that has them.
#define MATH_LONG_LN2 0.6931471805599453lf
#define MATH_LONG_PI 3.141592653589793lf
