// The elementwise kernel with the special functions (gamma, Bessel, ...) included. It is separate
// so that ordinary operators need not parse them.
#include "ops/core/math/special/special.glsl"

// This must come after the functions that EXPRESSION calls.
#include "ops/elementwise/elementwise.comp"
