// What a reduction carries from element to element, and the functions that table.cpp draws on.
#include "ops/core/math/math.glsl"

struct State {
  T value;
#if HAS_TALLY
  index_t tally;
#endif
#if HAS_SPREAD
  T spread;
#endif
};

#if SUBGROUP_SIZE
State shuffle_state(State state, uint mask) {
  state.value = shuffle_xor(state.value, mask);
#if HAS_TALLY
  state.tally = shuffle_xor(state.tally, mask);
#endif
#if HAS_SPREAD
  state.spread = shuffle_xor(state.spread, mask);
#endif
  return state;
}
#endif

// NaN is both above and below every number, and level with another NaN.
bool is_above(T a, T b) { return a > b || (math_isnan(a) && !math_isnan(b)); }
bool is_below(T a, T b) { return a < b || (math_isnan(a) && !math_isnan(b)); }

State replaced_if(bool condition, State old, State replacement) {
  return condition ? replacement : old;
}

#if HAS_TALLY
// A draw goes to the earlier position.
State better_of(State a, State b, bool a_wins, bool b_wins) {
  return replaced_if(b_wins || (!a_wins && b.tally < a.tally), a, b);
}
#endif

#if HAS_SPREAD
// Welford's update, where `value` is the mean. Within a batch, the reciprocal is a constant.
State moments_with(State a, T x) {
  const T deviation = x - a.value;
  const T mean = a.tally == 0 ? x : a.value + deviation * (1 / T(a.tally + 1));
  return State(mean, a.tally + 1, a.spread + deviation * (x - mean));
}

// Chan's formula. An empty side is left out, as its distance from the other could overflow.
State moments_of_both(State a, State b) {
  const index_t tally = a.tally + b.tally;
  const T gap = b.value - a.value;
  const T shift = gap * (T(b.tally) / T(tally));
  const State both = State(a.value + shift, tally, a.spread + b.spread + gap * shift * T(a.tally));
  return replaced_if(b.tally == 0, replaced_if(a.tally == 0, both, b), a);
}

T mean_of(State a) { return a.tally == 0 ? T(NAN) : a.value; }
#endif
