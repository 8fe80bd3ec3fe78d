// The middle pass of group norm's gradient. It turns each channel's sum(dy) (`firsts`) and sum(dy *
// x) (`seconds`) into its coefficients for affine.comp, and its term of the weight's gradient.
// group_norm.glsl says how work maps to threads.
#include "ops/normalization/group_norm/group_norm.glsl"

void main() {
  const ThreadWork work = thread_work();
  const T mean = load_1d(means, work.row);
  const T invstd = load_1d(invstds, work.row);

  T sum_g = 0, sum_g_xhat = 0;
  EACH_CHANNEL(channel, entry, work) {
    const T sum = load(firsts, entry);
    const T term = fma(-mean, sum, load(seconds, entry)) * invstd;
    if (!work.is_padding) store(weight_terms, entry, term);
    sum_g += sum * weight_at(channel);
    sum_g_xhat += term * weight_at(channel);
  }
  const T shift = -math_divide(sum_in_team(sum_g), args.group_elements) * invstd;
  const T scale = -math_divide(sum_in_team(sum_g_xhat), args.group_elements) * invstd * invstd;
  if (work.is_padding) return;

  EACH_CHANNEL(channel, entry, work) {
    const Coefficients affine = Coefficients(mean, scale, shift, invstd * weight_at(channel));
    store_coefficients(entry, affine);
  }
}
