// Batch normalisation: dst = (src - mean) * invstd * weight + bias. A channel is a row of
// affine.glsl.
#include "ops/normalization/affine.glsl"
#include "ops/normalization/batch_norm/batch_norm.glsl"

Coefficients coefficients_of(index_t channel) {
  Coefficients result =
      Coefficients(load_1d(mean, channel), invstd_of(load_1d(variance, channel)), 0, 0);
#ifdef weight_DTYPE
  result.scale *= load_1d(weight, channel);
#endif
#ifdef bias_DTYPE
  result.shift = load_1d(bias, channel);
#endif
  return result;
}
