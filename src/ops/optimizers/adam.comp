// A fused step of Adam, AdamW or AMSGrad, by multi-tensor apply (ops/foreach).
#include "ops/optimizers/step.glsl"

const uint EXP_AVG = 2;
const uint EXP_AVG_SQ = 3;
const uint MAX_EXP_AVG_SQ = 4;

T beta1, beta2, one_minus_beta1, one_minus_beta2, epsilon, step_size, rsqrt_bias_correction2;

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
  if (DECOUPLES_DECAY != 0) x[PARAMETER] *= 1 - lr * weight_decay;
  x[EXP_AVG] = beta1 * x[EXP_AVG] + one_minus_beta1 * gradient;
  x[EXP_AVG_SQ] = beta2 * x[EXP_AVG_SQ] + one_minus_beta2 * gradient * gradient;
#if LISTS > 4
  x[MAX_EXP_AVG_SQ] = math_maximum(x[MAX_EXP_AVG_SQ], x[EXP_AVG_SQ]);
#endif
  const T denominator = math_sqrt(x[LISTS - 1]) * rsqrt_bias_correction2 + epsilon;
  x[PARAMETER] -= math_divide(step_size * x[EXP_AVG], denominator);
}

void main() {
  if (!begin_step()) return;
  beta1 = args.beta1;
  beta2 = args.beta2;
  one_minus_beta1 = args.one_minus_beta1;
  one_minus_beta2 = args.one_minus_beta2;
  epsilon = args.epsilon;
  const T steps = T(load(step_count, 0));
  step_size = math_divide(lr, bias_correction(beta1, args.log_beta1, steps));
  rsqrt_bias_correction2 = math_rsqrt(bias_correction(beta2, args.log_beta2, steps));
  apply_to_chunk();
}
