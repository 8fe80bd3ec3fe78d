// What the optimizers share: the learning rate, and the gradient's way from its list to the update.
#include "ops/foreach/multi_tensor_apply.glsl"

const uint PARAMETER = 0;
const uint GRADIENT = 1;

T rate, weight_decay, scale;

// Finds the row. Returns whether the step is to be taken.
bool begin_step() {
  find_row();
  weight_decay = args.weight_decay;
#if RATE_IS_ON_DEVICE
  rate = T(load(rate_on_device, 0));
#else
  rate = args.rate;
#endif
#if IS_SCALED
  scale = T(load(gradient_scale, 0));
#endif
#if MAY_SKIP
  return load(found_infinity, 0) != 1;
#else
  return true;
#endif
}

T gradient_of(inout T x[LISTS], bool adds_decay) {
#if IS_SCALED
  x[GRADIENT] = math_divide(x[GRADIENT], scale);
#endif
  const T gradient = MAXIMIZES != 0 ? -x[GRADIENT] : x[GRADIENT];
  return adds_decay && weight_decay != 0 ? gradient + weight_decay * x[PARAMETER] : gradient;
}
