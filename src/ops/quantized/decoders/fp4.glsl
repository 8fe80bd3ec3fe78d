// bitsandbytes' FP4: a sign, two bits of exponent and one of mantissa, scaled to at most 1.
#define CODE_TABLE                                              \
  {0, 1.0 / 192,  2.0 / 3,  1,  1.0 / 3,  0.5,  1.0 / 6,  0.25, \
   0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25}
#include "ops/quantized/decoders/shared/absmax.glsl"
