// The accumulator of a reduction, and the functions that the expressions of reduction_table.cpp
// call: for argmax and argmin, Welford's variance and online softmax.
#include "ops/core/math/math.glsl"

struct State {
  T value;
#if HAS_COUNT
  index_t count;
#endif
#if HAS_M2
  T m2;
#endif
};

#if SUBGROUP_SIZE
State shuffle_state(State state, uint mask) {
  state.value = shuffle_xor(state.value, mask);
#if HAS_COUNT
  state.count = shuffle_xor(state.count, mask);
#endif
#if HAS_M2
  state.m2 = shuffle_xor(state.m2, mask);
#endif
  return state;
}
#endif

#if T_IS_COMPLEX
#define IS_NAN(element) math_isnan(T_FROM(element))
#else
#define IS_NAN(element) isnan(to_float(element))

// NaN is both above and below every number, and level with another NaN.
bool is_above(T a, T b) { return a > b || (math_isnan(a) && !math_isnan(b)); }
bool is_below(T a, T b) { return a < b || (math_isnan(a) && !math_isnan(b)); }
#endif

State replaced_if(bool condition, State old, State replacement) {
  return condition ? replacement : old;
}

#if HAS_COUNT
// Picks the winner for argmax or argmin, where `count` is the index. A tie goes to the lower index.
State better_of(State a, State b, bool a_wins, bool b_wins) {
  return replaced_if(b_wins || (!a_wins && b.count < a.count), a, b);
}
#endif

#if HAS_M2
// Welford's online update, where `value` is the mean. Within a tile, the reciprocal is a constant.
// The parts of a complex number each have their own moments.
State welford_update(State a, T x) {
  const T deviation = x - a.value;
  const T mean = a.count == 0 ? x : a.value + deviation * (1 / T(a.count + 1));
  return State(mean, a.count + 1, a.m2 + deviation * (x - mean));
}

// Chan's formula for merging two Welford states. An empty side is left out, as its distance from
// the other could overflow.
State welford_combine(State a, State b) {
  const index_t count = a.count + b.count;
  const T delta = b.value - a.value;
  const T shift = delta * (T(b.count) / T(count));
  const State both = State(a.value + shift, count, a.m2 + b.m2 + delta * shift * T(a.count));
  return replaced_if(b.count == 0, replaced_if(a.count == 0, both, b), a);
}

T mean_of(State a) { return a.count == 0 ? T(NAN) : a.value; }

#if T_IS_COMPLEX
T_REAL variance_of(State a, T divisor) { return math_divide(a.m2.x + a.m2.y, divisor.x); }
#else
T variance_of(State a, T divisor) { return math_divide(a.m2, divisor); }

// Here `value` is a max, and `m2` the sum of exp(x - max). Equal infinities have no difference.
State online_softmax_combine(State a, State b) {
  const T ratio = a.value == b.value ? T(1) : math_exp(-abs(a.value - b.value));
  const bool rises = b.value > a.value;
  return State(rises ? b.value : a.value, 0, rises ? a.m2 * ratio + b.m2 : b.m2 * ratio + a.m2);
}
#endif
#endif
