// GradScaler's unscale for mixed-precision training (AMP), by multi-tensor apply (ops/foreach). It
// undoes the loss scale, and looks for gradients that are not finite.
#include "ops/foreach/multi_tensor_apply.glsl"

T multiplier;
bool has_overflowed = false;

void apply(inout T x[LISTS]) {
  has_overflowed = has_overflowed || isinf(x[0]) || isnan(x[0]);
  x[0] *= multiplier;
}

void main() {
  find_row();
  multiplier = T(load(inverse_scale, 0));
  apply_to_chunk();
  // Threads that race here all store the same value.
  if (has_overflowed) store(found_infinity, 0, 1);
}
