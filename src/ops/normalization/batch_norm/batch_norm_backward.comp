// The middle pass of batch norm's gradient. It turns each channel's sums into the gradients of
// its parameters, and the coefficients from which affine.comp makes the input's gradient. Given
// partial sums, it first adds them up. channel_teams.glsl maps threads to channels.
#include "ops/normalization/batch_norm/batch_norm.glsl"
#include "ops/normalization/batch_norm/channel_teams.glsl"
#ifdef partials_DTYPE
#include "ops/core/row_mapping/team_sum.glsl"
#endif

void main() {
  const index_t channel = own_channel();
#ifdef partials_DTYPE
  T sum_dy = 0, sum_dy_deviation = 0;
  EACH_SPLIT(split) {
    const T partial[4] = partial_of(split);
    sum_dy += partial[0];
    sum_dy_deviation += partial[1];
  }
  sum_dy = sum_in_team(sum_dy);
  sum_dy_deviation = sum_in_team(sum_dy_deviation);
#endif
  if (!leads_a_channel()) return;
  const T statistic = load_1d(invstd_or_variance, channel);
  const T invstd = IS_TRAINING != 0 ? statistic : invstd_of(statistic);
  T gradient_scale = invstd;
#ifdef weight_DTYPE
  gradient_scale *= load_1d(weight, channel);
#endif

#ifdef sums_DTYPE
  const T sum_dy = load(sums, channel);
  const T sum_dy_xhat = load(sums, args.channels + channel) * invstd;
#elif defined(partials_DTYPE)
  const T sum_dy_xhat = sum_dy_deviation * invstd;
#endif
#ifdef weight_gradient_DTYPE
  store_1d(weight_gradient, channel, sum_dy_xhat);
#endif
#ifdef bias_gradient_DTYPE
  store_1d(bias_gradient, channel, sum_dy);
#endif

#if IS_TRAINING
  const Coefficients affine = Coefficients(
      load_1d(mean, channel), -math_divide(sum_dy_xhat, args.samples) * invstd * gradient_scale,
      -math_divide(sum_dy, args.samples) * gradient_scale, gradient_scale);
#else
  // Fixed statistics only scale the gradient, which then takes the place of the input.
  const Coefficients affine = Coefficients(0, gradient_scale, 0, 0);
#endif
  store_coefficients(channel, affine);
}
