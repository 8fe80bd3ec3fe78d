// The NLL loss's backward pass. A thread writes the gradient of the one score that its label
// selects. The host has already zeroed the rest.
#include "ops/core/math/math.glsl"
#include "ops/loss/nll_loss/labels.glsl"

void main() {
  if (thread_index() >= args.count) return;
  const Target target = target_at(thread_index());
  if (!target.is_valid) return;
  T score_grad = -load(gradient, target.per_label_offset);
#if IS_MEAN
  score_grad = math_divide(score_grad, load(total_weight, 0));
#endif
  store(dst, target.score_offset, score_grad * target.weight);
}
