// From each channel's mean and variance to its group's statistics and its own coefficients.
// group_norm.glsl says how work maps to threads.
#include "ops/normalization/group_norm/group_norm.glsl"

void main() {
  const Share share = thread_share();
  const T channels = T(args.row_length);

  T sum = 0;
  EACH_CHANNEL(channel, entry, share) sum += load(firsts, entry);
  const T mean = math_divide(sum_in_team(sum), channels);

  T squares = 0;
  EACH_CHANNEL(channel, entry, share) {
    const T gap = load(firsts, entry) - mean;
    squares += load(seconds, entry) + gap * gap;
  }
  const T invstd = math_rsqrt(math_divide(sum_in_team(squares), channels) + args.epsilon);
  if (share.is_spare) return;

  if (share.leads) {
    store_entry(means, share.row, mean);
    store_entry(invstds, share.row, invstd);
  }
  EACH_CHANNEL(channel, entry, share) {
    Coefficients of = Coefficients(mean, invstd * weight_at(channel), 0, 0);
#ifdef bias_DTYPE
    of.shift = load_entry(bias, channel);
#endif
    store_coefficients(entry, of);
  }
}
