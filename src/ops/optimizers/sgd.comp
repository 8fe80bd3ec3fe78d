// A fused step of SGD, with optional momentum, by multi-tensor apply (ops/foreach).
#include "ops/optimizers/step.glsl"

const uint MOMENTUM_BUFFER = 2;

T momentum, one_minus_dampening;

void apply(inout T x[LISTS]) {
  T gradient = gradient_of(x, true);
#if LISTS > 2
  x[MOMENTUM_BUFFER] = IS_FIRST_STEP != 0
                           ? gradient
                           : momentum * x[MOMENTUM_BUFFER] + one_minus_dampening * gradient;
  gradient = IS_NESTEROV != 0 ? gradient + momentum * x[MOMENTUM_BUFFER] : x[MOMENTUM_BUFFER];
#endif
  x[PARAMETER] -= lr * gradient;
}

void main() {
  if (!begin_step()) return;
  momentum = args.momentum;
  one_minus_dampening = args.one_minus_dampening;
  apply_to_chunk();
}
