// A thread takes one class at one step of a sample, and gathers the paths that emit it there.
#include "ops/core/loop_nest.glsl"
#include "ops/loss/ctc_loss/sample.glsl"

precise T gradient_at(index_t step, index_t number, index_t label) {
  const T loss = load(losses, number * args.losses_stride);
  if (step >= steps || (args.zeroes_infinity != 0 && loss == T_HIGHEST)) return T(0);
  const T emitted = load_at(log_probabilities, step, number, label);

  // An impossible target or class gives NaN even where no path emits it, as on the CPU.
  T share = loss == T_HIGHEST || emitted == T_LOWEST ? T(NAN) : 0;
  const bool is_blank = label == args.blank;
  for (index_t state = is_blank ? 0 : 1; state < states; state += is_blank ? 1 : 2) {
    if (class_of(state) != int64_t(label)) continue;
    const T through = load_at(paths, number, step, state) + load_at(onward, number, step, state);
    share += math_exp(through + loss - emitted);
  }
  return (math_exp(emitted) - share) * load(losses_grad, number * args.losses_grad_stride);
}

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(at, thread_index(), args.sizes);
  select_sample(at[1]);
  store(dst, OFFSET_IN(dst, at[2], at[1], at[0]), gradient_at(at[2], at[1], at[0]));
}
