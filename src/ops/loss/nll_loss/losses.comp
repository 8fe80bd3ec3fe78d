// The unreduced NLL loss. A thread writes the loss of one label.
#include "ops/loss/nll_loss/labels.glsl"

void main() {
  if (thread_index() >= args.count) return;
  const Target target = target_at(thread_index());
  store(losses, target.per_label_offset,
        target.is_valid ? -load(scores, target.score_offset) * target.weight : T(0));
}
