// The affine pass of affine.glsl, with coefficients that an earlier dispatch has stored.
#include "ops/normalization/affine.glsl"

Coefficients coefficients_of(index_t row) {
  LOCATE_ROW(offset, coefficients, row);
  T stored[4];
  load_vector(coefficients, offset, stored);
  return Coefficients(stored[0], stored[1], stored[2], stored[3]);
}
