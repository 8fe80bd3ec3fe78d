// A step of Adam, AdamW or AMSGrad. ops/foreach/multi_tensor_apply.glsl says how work maps to
// threads.
#include "ops/optimizers/step.glsl"

const uint MEAN = 2;
const uint SQUARE = 3;
const uint LARGEST_SQUARE = 4;

T beta1, beta2, rest1, rest2, epsilon, step_size, root_correction;

// 1 - beta^steps
T bias_correction(T beta, T log_beta, T steps) {
#ifdef T_IS_float64
  T power = 1;
  for (uint64_t bits = uint64_t(steps); bits != 0; bits >>= 1, beta *= beta) {
    if ((bits & 1) != 0) power *= beta;
  }
  return 1 - power;
#else
  return -math_expm1(steps * log_beta);
#endif
}

void apply(inout T x[LISTS]) {
  const T gradient = gradient_of(x, DECOUPLES_DECAY == 0);
  if (DECOUPLES_DECAY != 0) x[PARAMETER] *= 1 - rate * weight_decay;
  x[MEAN] = beta1 * x[MEAN] + rest1 * gradient;
  x[SQUARE] = beta2 * x[SQUARE] + rest2 * gradient * gradient;
#if LISTS > 4
  x[LARGEST_SQUARE] = math_maximum(x[LARGEST_SQUARE], x[SQUARE]);
#endif
  const T spread = math_sqrt(x[LISTS - 1]) * root_correction + epsilon;
  x[PARAMETER] -= math_divide(step_size * x[MEAN], spread);
}

void main() {
  if (!begin_step()) return;
  beta1 = args.beta1;
  beta2 = args.beta2;
  rest1 = args.rest1;
  rest2 = args.rest2;
  epsilon = args.epsilon;
  const T steps = T(load(step_count, 0));
  step_size = math_divide(rate, bias_correction(beta1, args.log_beta1, steps));
  root_correction = math_rsqrt(bias_correction(beta2, args.log_beta2, steps));
  visit_chunk();
}
