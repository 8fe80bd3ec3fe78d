// Stage one of the reduced NLL loss. A workgroup sums the losses and the weights of its labels, in
// a grid-stride loop. total.comp is stage two.
#include "ops/loss/nll_loss/labels.glsl"
#include "ops/loss/nll_loss/workgroup_sum.glsl"

void main() {
  T loss = T(0), weight = T(0);
  for (index_t position = thread_index(); position < args.count;
       position += args.groups * THREADS) {
    const Target target = target_at(position);
    if (!target.is_valid) continue;
    loss -= load(scores, target.score_offset) * target.weight;
    weight += target.weight;
  }
  sum_over_workgroup(loss, weight);
  if (gl_LocalInvocationID.x > 0) return;
  store(partial_sums, 2 * group_index(), loss);
  store(partial_sums, 2 * group_index() + 1, weight);
}
