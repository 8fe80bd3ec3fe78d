// What the spectral kernels need of T's precision, spelt the same for all four dtypes.
#include "ops/core/math/floats.glsl"
#include "ops/core/math/arithmetic.glsl"
#include "ops/core/math/field.glsl"

// `Bits` holds a T_REAL, and orders positive ones as their values do. divide() and square_root()
// are good to a few units in the last place, which GLSL's own are only in float32.
#if defined(T_IS_float64) || defined(T_IS_complex128)
#include "ops/core/math/float64/arithmetic.glsl"
#define Bits uint64_t
const int SIGN_PLACE = 63;
const int MANTISSA_BITS = MATH_WIDE_MANTISSA_BITS;
const int EXPONENT_BIAS = MATH_WIDE_EXPONENT_BIAS;
const double EPSILON = 1.0lf / 4503599627370496.0lf;
Bits bits_of(double x) { return packUint2x32(unpackDouble2x32(x)); }
double from_bits(Bits bits) { return packDouble2x32(unpackUint2x32(bits)); }
double divide(double a, double b) { return math_divide(a, b); }
double square_root(double x) { return math_sqrt(x); }
#else
#define Bits uint
const int SIGN_PLACE = 31;
const int MANTISSA_BITS = MATH_MANTISSA_BITS;
const int EXPONENT_BIAS = MATH_EXPONENT_BIAS;
const float EPSILON = 1.0 / 8388608.0;
Bits bits_of(float x) { return floatBitsToUint(x); }
float from_bits(Bits bits) { return uintBitsToFloat(bits); }
float divide(float a, float b) { return a / b; }
float square_root(float x) { return sqrt(x); }
#endif

const T_REAL ONE = T_REAL(1);

// A magnitude is a biased exponent, or one of these. A matrix has the largest of its elements'.
const int MAGNITUDE_OF_INFINITY = 2 * EXPONENT_BIAS + 1;
const int MAGNITUDE_OF_NAN = MAGNITUDE_OF_INFINITY + 1;

int magnitude_of(T_REAL x) {
  return isnan(x) ? MAGNITUDE_OF_NAN : int(bits_of(x) >> MANTISSA_BITS) & MAGNITUDE_OF_INFINITY;
}

bool is_finite(int magnitude) { return magnitude < MAGNITUDE_OF_INFINITY; }
int exponent_of(int magnitude) { return max(magnitude, 1) - EXPONENT_BIAS; }

// x * 2^exponent
T_REAL scaled(T_REAL x, int exponent) { return math_scale(x, exponent); }

#if T_IS_COMPLEX
int magnitude_of(T z) { return max(magnitude_of(z.x), magnitude_of(z.y)); }
T scaled(T z, int exponent) { return T(scaled(z.x, exponent), scaled(z.y, exponent)); }
T from_real(T_REAL x) { return T(x, 0); }
#else
T from_real(T_REAL x) { return x; }
#endif
