// What the fused optimizers share: the learning rate, and unscaling, negating and adding weight
// decay to the gradient.
#include "ops/foreach/multi_tensor_apply.glsl"

const uint PARAMETER = 0;
const uint GRADIENT = 1;

T lr, weight_decay, scale;

// Finds this workgroup's tensors. Returns false if GradScaler found an overflow, which skips the
// step.
bool begin_step() {
  find_row();
  weight_decay = args.weight_decay;
#if LR_IS_ON_DEVICE
  lr = T(load(lr_on_device, 0));
#else
  lr = args.lr;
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
