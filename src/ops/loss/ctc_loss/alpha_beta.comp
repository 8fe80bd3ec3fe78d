// The log probability of all the paths to each state at each step, or with IS_REVERSED of those
// from it. A workgroup takes a sample through its steps, with a thread for each state.
#include "ops/loss/ctc_loss/sample.glsl"

shared T reached[MAX_STATES];

index_t in_order(index_t i, index_t count) { return IS_REVERSED != 0 ? count - 1 - i : i; }

precise T log_sum(T a, T b, T c) {
  const T highest = math_maximum(a, math_maximum(b, c));
  const T peak = highest == T_LOWEST ? 0 : highest;
  return math_log(math_exp(a - peak) + math_exp(b - peak) + math_exp(c - peak)) + peak;
}

// A path stays, moves on by one state, or skips the blank between two different labels.
T advance(index_t step, index_t state) {
  const int64_t label = class_of(in_order(state, states));
  if (!check_index(label, args.classes)) return T(NAN);
  const T emitted =
      load_at(log_probabilities, in_order(step, steps), group_index(), index_t(label));
  const bool may_skip = state > 1 && class_of(in_order(state - 2, states)) != label;
  return emitted + log_sum(reached[uint(state)], state > 0 ? reached[uint(state) - 1] : T_LOWEST,
                           may_skip ? reached[uint(state) - 2] : T_LOWEST);
}

void main() {
  select_sample(group_index());
  for (uint state = gl_LocalInvocationID.x; state < states; state += THREADS) {
    reached[state] = state == 0 ? 0 : T_LOWEST;
  }
  barrier();

  // States are replaced from the last to the first, since each needs only earlier ones.
  for (index_t step = 0; step < steps; ++step) {
    for (index_t part = (states + THREADS - 1) / THREADS; part > 0; --part) {
      const index_t state = (part - 1) * THREADS + gl_LocalInvocationID.x;
      T next;
      if (state < states) next = advance(step, state);
      barrier();
      if (state < states) {
        reached[uint(state)] = next;
        store(paths,
              OFFSET_IN(paths, group_index(), in_order(step, steps), in_order(state, states)),
              next);
      }
    }
    barrier();
  }

#if !IS_REVERSED
  if (gl_LocalInvocationID.x != 0) return;
  const T at_label = states > 1 ? reached[uint(states) - 2] : T_LOWEST;
  store(losses, group_index() * args.losses_stride,
        -log_sum(reached[uint(states) - 1], at_label, T_LOWEST));
#endif
}
