// Scales gradients, and looks for overflow. ops/foreach/multi_tensor_apply.glsl says how work maps
// to threads.
#include "ops/foreach/multi_tensor_apply.glsl"

T multiplier;
bool has_overflowed = false;

void apply(inout T x[LISTS]) {
  has_overflowed = has_overflowed || isinf(x[0]) || isnan(x[0]);
  x[0] *= multiplier;
}

void main() {
  find_row();
  multiplier = T(load(factor, 0));
  visit_chunk();
  // Threads that race here all store the same value.
  if (has_overflowed) store(found_infinity, 0, 1);
}
