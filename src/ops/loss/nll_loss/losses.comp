// A thread writes the loss of one label.
#include "ops/loss/nll_loss/labels.glsl"

void main() {
  if (thread_index() >= args.count) return;
  const Pick pick = pick_at(thread_index());
  store(losses, pick.in_each, pick.counts ? -load(scores, pick.in_scores) * pick.weight : T(0));
}
