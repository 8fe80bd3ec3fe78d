// elementwise.comp, for an EXPRESSION that calls a special function.
#include "ops/core/math/special/special.glsl"

// After the functions that it calls.
#include "ops/elementwise/elementwise.comp"
