// Saves a batch's statistics for the backward pass, and updates the running mean and variance. A
// thread does one channel.
#include "ops/normalization/batch_norm/batch_norm.glsl"

#ifdef running_mean_DTYPE
T moving_average(T previous, T x) { return args.momentum * x + args.retention * previous; }
#endif

void main() {
  const index_t channel = thread_index();
  if (channel >= args.channels) return;
  const T batch_mean = load(mean, channel);
  const T batch_variance = load(variance, channel);
  store_1d(saved_mean, channel, batch_mean);
  store_1d(saved_invstd, channel, invstd_of(batch_variance));
#ifdef running_mean_DTYPE
  const T unbiased = batch_variance * args.bessel_correction;
  store_1d(running_mean, channel, moving_average(load_1d(previous_mean, channel), batch_mean));
  store_1d(running_variance, channel,
           moving_average(load_1d(previous_variance, channel), unbiased));
#endif
}
