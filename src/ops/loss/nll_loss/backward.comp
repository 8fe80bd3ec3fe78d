// A thread writes the gradient of the one score that its label picks. The rest are already zero.
#include "ops/core/math/math.glsl"
#include "ops/loss/nll_loss/labels.glsl"

void main() {
  if (thread_index() >= args.count) return;
  const Pick pick = pick_at(thread_index());
  if (!pick.counts) return;
  T slope = -load(gradient, pick.in_each);
#if IS_MEAN
  slope = math_divide(slope, load(total_weight, 0));
#endif
  store(dst, pick.in_scores, slope * pick.weight);
}
