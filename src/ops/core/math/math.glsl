// Stands in for GLSL's built-in functions, which are too loose for PyTorch's tolerances.
//
// The functions are for float32, and for float64 where that is the compute type. They have C's
// special values and errors of a few units in the last place (ulp). They ask no more of the
// built-ins than Vulkan promises, and do not need fma() to be fused. Each is `precise`, so that a
// driver keeps its order of operations. Denormals count as zero on a device that flushes them.
// Polynomials are minimax fits over the range that their users give, or Taylor series.
//
// `precise` does not reach into fma(), which a driver may take apart and regroup. Steps that rely
// on cancellation are therefore written with plain operators.
#ifndef MATH_GLSL
#define MATH_GLSL

// Each file builds on those before it.
#include "ops/core/math/floats.glsl"
#include "ops/core/math/arithmetic.glsl"
#include "ops/core/math/exponential.glsl"
#include "ops/core/math/trigonometric.glsl"
#include "ops/core/math/hyperbolic.glsl"
#include "ops/core/math/error_function.glsl"
#define Real float
#include "ops/core/math/derived.glsl"
#include "ops/core/math/activation.glsl"
#undef Real
#if defined(T_IS_float64) || defined(USES_complex128)
#include "ops/core/math/float64/arithmetic.glsl"
#include "ops/core/math/float64/exponential.glsl"
#include "ops/core/math/float64/trigonometric.glsl"
#include "ops/core/math/float64/error_function.glsl"
#define Real double
#include "ops/core/math/derived.glsl"
#include "ops/core/math/activation.glsl"
#undef Real
#endif
#ifdef USES_COMPLEX
#include "ops/core/math/complex/complex.glsl"
#endif
#if defined(T) && !T_IS_COMPLEX
#include "ops/core/math/any_type.glsl"
#endif

#endif
