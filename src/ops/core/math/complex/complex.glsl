// The math functions of complex numbers: of vec2, and of dvec2 where a kernel uses complex128.
//
// Branch cuts and special values are those of C99's Annex G, so the sign of a zero picks the side
// of a cut. Errors are a few ulp of the result's modulus, and nothing overflows unless the result
// does. Only a product is the plain formula, as in PyTorch.
#include "ops/core/math/field.glsl"

// cos(angle) + i sin(angle).
vec2 math_cis(float angle) {
  uint quarters;
  const float r = math_reduce_angle(abs(angle), quarters);
  return vec2(math_sin_of_parts(quarters + 1, r),
              math_negated_if(math_signbit(angle), math_sin_of_parts(quarters, r)));
}

#define Real float
#define Complex vec2
#include "ops/core/math/complex/arithmetic.glsl"
#include "ops/core/math/complex/exponential.glsl"
#include "ops/core/math/complex/trigonometric.glsl"
#undef Real
#undef Complex

#ifdef USES_complex128
dvec2 math_cis(double angle) { return math_sin_cos(angle).yx; }

#define Real double
#define Complex dvec2
#include "ops/core/math/complex/arithmetic.glsl"
#include "ops/core/math/complex/exponential.glsl"
#include "ops/core/math/complex/trigonometric.glsl"
#undef Real
#undef Complex
#endif
