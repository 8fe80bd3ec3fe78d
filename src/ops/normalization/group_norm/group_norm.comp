// The middle pass of group normalisation. It merges the mean (`firsts`) and variance (`seconds`) of
// each channel into its group's statistics, and writes the channel's coefficients for affine.comp.
// group_norm.glsl says how work maps to threads.
#include "ops/normalization/group_norm/group_norm.glsl"

void main() {
  const ThreadWork work = thread_work();
  const T channels = T(args.row_length);

  T sum = 0;
  EACH_CHANNEL(channel, entry, work) sum += load(firsts, entry);
  const T mean = math_divide(sum_in_team(sum), channels);

  T squares = 0;
  EACH_CHANNEL(channel, entry, work) {
    const T delta = load(firsts, entry) - mean;
    squares += load(seconds, entry) + delta * delta;
  }
  const T invstd = math_rsqrt(math_divide(sum_in_team(squares), channels) + args.epsilon);
  if (work.is_padding) return;

  if (work.is_leader) {
    store_1d(means, work.row, mean);
    store_1d(invstds, work.row, invstd);
  }
  EACH_CHANNEL(channel, entry, work) {
    Coefficients affine = Coefficients(mean, invstd * weight_at(channel), 0, 0);
#ifdef bias_DTYPE
    affine.shift = load_1d(bias, channel);
#endif
    store_coefficients(entry, affine);
  }
}
