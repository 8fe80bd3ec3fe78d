// Saves a batch's statistics for the backward pass, and updates the running mean and variance. A
// thread does one channel.
#include "ops/normalization/batch_norm/batch_norm.glsl"

#define update_moving_average(b, channel, x) \
  store_1d(b, channel, args.momentum*(x) + args.retention * load_1d(b, channel))

void main() {
  const index_t channel = thread_index();
  if (channel >= args.channels) return;
  const T batch_mean = load(mean, channel);
  const T batch_variance = load(variance, channel);
  store_1d(saved_mean, channel, batch_mean);
  store_1d(saved_invstd, channel, invstd_of(batch_variance));
#ifdef running_mean_DTYPE
  update_moving_average(running_mean, channel, batch_mean);
  update_moving_average(running_variance, channel, batch_variance * args.bessel_correction);
#endif
}
