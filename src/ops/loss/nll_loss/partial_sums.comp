// A workgroup adds up the losses and the weights of its share of the labels.
#include "ops/loss/nll_loss/labels.glsl"
#include "ops/loss/nll_loss/workgroup_sum.glsl"

void main() {
  T loss = T(0), weight = T(0);
  for (index_t position = thread_index(); position < args.count;
       position += args.groups * THREADS) {
    const Pick pick = pick_at(position);
    if (!pick.counts) continue;
    loss -= load(scores, pick.in_scores) * pick.weight;
    weight += pick.weight;
  }
  sum_over_workgroup(loss, weight);
  if (gl_LocalInvocationID.x > 0) return;
  store(sums, 2 * group_index(), loss);
  store(sums, 2 * group_index() + 1, weight);
}
