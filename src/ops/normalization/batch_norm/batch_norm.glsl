// The inverse standard deviation, as every batch norm shader computes it.
#include "ops/core/math/math.glsl"
#include "ops/normalization/norm.glsl"

// In training, PyTorch takes a constant channel to 0 even without an epsilon.
T invstd_of(T variance) {
  const T padded = variance + args.epsilon;
  return IS_TRAINING != 0 && padded == 0 ? T(0) : math_rsqrt(padded);
}
