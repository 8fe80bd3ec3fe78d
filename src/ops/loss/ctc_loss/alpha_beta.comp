// CTC's forward-backward recursion in log space. It computes alpha, the probability of all
// alignments that reach each state at each time step, or with IS_BETA beta, that of all alignments
// that go on from there. A workgroup takes one sample through its time steps, and its threads share
// out the states.
#include "ops/loss/ctc_loss/sample.glsl"

shared T current[MAX_STATES];

// Beta is alpha's recursion with the time steps and the states both reversed.
index_t directed(index_t i, index_t count) { return IS_BETA != 0 ? count - 1 - i : i; }

precise T logsumexp3(T a, T b, T c) {
  const T highest = math_maximum(a, math_maximum(b, c));
  const T shift = highest == T_LOWEST ? 0 : highest;
  return math_log(math_exp(a - shift) + math_exp(b - shift) + math_exp(c - shift)) + shift;
}

// A path stays, moves on by one state, or skips the blank between two different labels.
T advance(index_t step, index_t state) {
  const int64_t label = class_of(directed(state, states));
  if (!check_index(label, args.classes)) return T(NAN);
  const T emitted =
      load_at(log_probabilities, directed(step, input_length), group_index(), index_t(label));
  const bool may_skip = state > 1 && class_of(directed(state - 2, states)) != label;
  return emitted + logsumexp3(current[uint(state)], state > 0 ? current[uint(state) - 1] : T_LOWEST,
                              may_skip ? current[uint(state) - 2] : T_LOWEST);
}

void main() {
  select_sample(group_index());
  for (uint state = gl_LocalInvocationID.x; state < states; state += THREADS) {
    current[state] = state == 0 ? 0 : T_LOWEST;
  }
  barrier();

  // `current` is updated in place, from the last states to the first, since a state depends only on
  // itself and earlier ones.
  for (index_t step = 0; step < input_length; ++step) {
    for (index_t pass = (states + THREADS - 1) / THREADS; pass > 0; --pass) {
      const index_t state = (pass - 1) * THREADS + gl_LocalInvocationID.x;
      T next;
      if (state < states) next = advance(step, state);
      barrier();
      if (state < states) {
        current[uint(state)] = next;
        store(alpha_beta,
              OFFSET_IN(alpha_beta, group_index(), directed(step, input_length),
                        directed(state, states)),
              next);
      }
    }
    barrier();
  }

#if !IS_BETA
  if (gl_LocalInvocationID.x != 0) return;
  const T at_label = states > 1 ? current[uint(states) - 2] : T_LOWEST;
  store(losses, group_index() * args.losses_stride,
        -logsumexp3(current[uint(states) - 1], at_label, T_LOWEST));
#endif
}
