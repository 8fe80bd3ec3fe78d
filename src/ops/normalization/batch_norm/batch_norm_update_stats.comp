// Saves a batch's statistics for the backward pass, and updates the running ones. A thread a
// channel.
#include "ops/normalization/batch_norm/batch_norm.glsl"

#define move_towards(b, channel, x) \
  store_entry(b, channel, args.momentum*(x) + args.retention * load_entry(b, channel))

void main() {
  const index_t channel = thread_index();
  if (channel >= args.channels) return;
  const T batch_mean = load(mean, channel);
  const T batch_variance = load(variance, channel);
  store_entry(saved_mean, channel, batch_mean);
  store_entry(saved_invstd, channel, invstd_of(batch_variance));
#ifdef running_mean_DTYPE
  move_towards(running_mean, channel, batch_mean);
  move_towards(running_variance, channel, batch_variance * args.unbiasing);
#endif
}
