// PRODUCT_OF(a, b), for any T.
#if T_IS_COMPLEX
#include "ops/core/math/field.glsl"
#define PRODUCT_OF(a, b) times(a, b)
#else
#define PRODUCT_OF(a, b) ((a) * (b))
#endif
