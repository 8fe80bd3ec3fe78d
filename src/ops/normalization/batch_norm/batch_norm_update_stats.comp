// Saves a batch's statistics for the backward pass, and updates the running mean and variance.
// Given partial moments, it first merges them. channel_teams.glsl maps threads to channels.
#include "ops/normalization/batch_norm/batch_norm.glsl"
#include "ops/normalization/batch_norm/channel_teams.glsl"
#ifdef partials_DTYPE
#include "ops/normalization/moments.glsl"
#endif

#ifdef running_mean_DTYPE
T moving_average(T previous, T x) { return args.momentum * x + args.retention * previous; }
#endif

void main() {
  const index_t channel = own_channel();
#ifdef partials_DTYPE
  Moments moments = Moments(0, 0, 0);
  EACH_SPLIT(split) {
    const T partial[4] = partial_of(split);
    moments = merged(moments, Moments(partial[0], partial[1], partial[2]));
  }
  moments = merged_in_team(moments);
  if (!leads_a_channel()) return;
  const T batch_mean = moments.mean;
  const T batch_variance = math_divide(moments.m2, moments.count);
  store(mean, channel, batch_mean);
  store(variance, channel, batch_variance);
#else
  if (!leads_a_channel()) return;
  const T batch_mean = load(mean, channel);
  const T batch_variance = load(variance, channel);
#endif
  store_1d(saved_mean, channel, batch_mean);
  store_1d(saved_invstd, channel, invstd_of(batch_variance));
#ifdef running_mean_DTYPE
  const T unbiased = batch_variance * args.bessel_correction;
  store_1d(running_mean, channel, moving_average(load_1d(previous_mean, channel), batch_mean));
  store_1d(running_variance, channel,
           moving_average(load_1d(previous_variance, channel), unbiased));
#endif
}
