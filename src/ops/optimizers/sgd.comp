// A step of gradient descent. ops/foreach/multi_tensor_apply.glsl says how work maps to threads.
#include "ops/optimizers/step.glsl"

const uint VELOCITY = 2;

T momentum, undamped;

void apply(inout T x[LISTS]) {
  T gradient = gradient_of(x, true);
#if LISTS > 2
  x[VELOCITY] = IS_FIRST_STEP != 0 ? gradient : momentum * x[VELOCITY] + undamped * gradient;
  gradient = IS_NESTEROV != 0 ? gradient + momentum * x[VELOCITY] : x[VELOCITY];
#endif
  x[PARAMETER] -= rate * gradient;
}

void main() {
  if (!begin_step()) return;
  momentum = args.momentum;
  undamped = args.undamped;
  visit_chunk();
}
