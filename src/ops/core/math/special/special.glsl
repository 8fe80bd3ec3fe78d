// The special functions of torch.special, for the compute type T. Series and recurrences let the
// same source serve float32 and float64. Errors are some ulp; near the roots of lgamma, digamma, J,
// Y and Ai they are absolute.
#include "ops/core/math/math.glsl"

#if T_IS_FLOAT
#ifdef T_IS_float64
#define BY_PRECISION(narrow, wide) (wide)
#else
#define BY_PRECISION(narrow, wide) (narrow)
#endif

const int SPECIAL_DIGITS = BY_PRECISION(24, 53);
const T SPECIAL_EPSILON = T(BY_PRECISION(6e-8, 1.1e-16));
const T SPECIAL_PI = T(MATH_LONG_PI);
const T SPECIAL_EULER = T(0.5772156649015329lf);

#include "ops/core/math/special/airy.glsl"
#include "ops/core/math/special/bessel.glsl"
#include "ops/core/math/special/frexp_ldexp.glsl"
#include "ops/core/math/special/gamma.glsl"
#include "ops/core/math/special/incomplete_gamma.glsl"
#include "ops/core/math/special/normal.glsl"
#include "ops/core/math/special/polynomials.glsl"
#else
#include "ops/core/math/special/integer.glsl"
#endif
