// The CTC gradient, from alpha and beta. A thread takes one class at one time step of a sample, and
// sums alpha * beta over the states that emit that class, so no atomics are needed.
#include "ops/core/loop_nest.glsl"
#include "ops/loss/ctc_loss/sample.glsl"

precise T gradient_at(index_t step, index_t sample_index, index_t label) {
  const T loss = load(losses, sample_index * args.losses_stride);
  if (step >= input_length || (args.zeroes_infinity != 0 && loss == T_HIGHEST)) return T(0);
  const T emitted = load_at(log_probabilities, step, sample_index, label);

  // An impossible target or class gives NaN even where no path emits it, as on the CPU.
  T posterior = loss == T_HIGHEST || emitted == T_LOWEST ? T(NAN) : 0;
  const bool is_blank = label == args.blank;
  for (index_t state = is_blank ? 0 : 1; state < states; state += is_blank ? 1 : 2) {
    if (class_of(state) != int64_t(label)) continue;
    const T log_alpha_beta = load_at(log_alpha, sample_index, step, state) +
                             load_at(log_beta, sample_index, step, state);
    posterior += math_exp(log_alpha_beta + loss - emitted);
  }
  return (math_exp(emitted) - posterior) *
         load(losses_grad, sample_index * args.losses_grad_stride);
}

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(at, thread_index(), args.sizes);
  select_sample(at[1]);
  store(dst, OFFSET_IN(dst, at[2], at[1], at[0]), gradient_at(at[2], at[1], at[0]));
}
