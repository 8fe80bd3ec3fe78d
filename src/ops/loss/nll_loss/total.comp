// Stage two of the reduced NLL loss. One workgroup adds up the results of partial_sums.comp.
#include "ops/core/math/math.glsl"
#include "ops/loss/nll_loss/workgroup_sum.glsl"

void main() {
  T sum = T(0), weight = T(0);
  for (index_t group = gl_LocalInvocationID.x; group < args.groups; group += THREADS) {
    sum += load(partial_sums, 2 * group);
    weight += load(partial_sums, 2 * group + 1);
  }
  sum_over_workgroup(sum, weight);
  if (gl_LocalInvocationID.x > 0) return;
  store(loss, 0, args.is_mean != 0 ? math_divide(sum, weight) : sum);
  store(total_weight, 0, weight);
}
