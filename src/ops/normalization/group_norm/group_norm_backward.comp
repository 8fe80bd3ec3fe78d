// From each channel's sums of the gradient, and of its product with the input, to the channel's
// coefficients and its term of the weight's gradient. group_norm.glsl says how work maps to
// threads.
#include "ops/normalization/group_norm/group_norm.glsl"

void main() {
  const Share share = thread_share();
  const T mean = load_entry(means, share.row);
  const T invstd = load_entry(invstds, share.row);

  T plain = 0, weighted = 0;
  EACH_CHANNEL(channel, entry, share) {
    const T sum = load(firsts, entry);
    const T term = fma(-mean, sum, load(seconds, entry)) * invstd;
    if (!share.is_spare) store(weight_terms, entry, term);
    plain += sum * weight_at(channel);
    weighted += term * weight_at(channel);
  }
  const T shift = -math_divide(sum_in_team(plain), args.group_elements) * invstd;
  const T scale = -math_divide(sum_in_team(weighted), args.group_elements) * invstd * invstd;
  if (share.is_spare) return;

  EACH_CHANNEL(channel, entry, share) {
    const Coefficients of = Coefficients(mean, scale, shift, invstd * weight_at(channel));
    store_coefficients(entry, of);
  }
}
