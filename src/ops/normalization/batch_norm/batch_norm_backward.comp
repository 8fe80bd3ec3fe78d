// From a channel's gradient sums to the gradients of its parameters, and the coefficients that give
// the input's. A thread a channel.
#include "ops/normalization/batch_norm/batch_norm.glsl"

void main() {
  const index_t channel = thread_index();
  if (channel >= args.channels) return;
  const T spread = load_entry(spreads, channel);
  const T invstd = IS_TRAINING != 0 ? spread : invstd_of(spread);
  T gain = invstd;
#ifdef weight_DTYPE
  gain *= load_entry(weight, channel);
#endif

#ifdef sums_DTYPE
  const T plain = load(sums, channel);
  const T weighted = load(sums, args.channels + channel) * invstd;
#endif
#ifdef weight_gradient_DTYPE
  store_entry(weight_gradient, channel, weighted);
#endif
#ifdef bias_gradient_DTYPE
  store_entry(bias_gradient, channel, plain);
#endif

#if IS_TRAINING
  const Coefficients of =
      Coefficients(load_entry(mean, channel), -math_divide(weighted, args.samples) * invstd * gain,
                   -math_divide(plain, args.samples) * gain, gain);
#else
  // Fixed statistics only scale the gradient, which then takes the place of the input.
  const Coefficients of = Coefficients(0, gain, 0, 0);
#endif
  store_coefficients(channel, of);
}
