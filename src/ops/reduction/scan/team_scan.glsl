// What a scan carries along a row, and how a team scans CHAINS of those at once.
#include "ops/core/math/math.glsl"
#include "ops/core/rows/rows.glsl"

#if HAS_POSITIONS
struct State {
  T value;
  index_t position;
};
#define STATE(value, position) State(value, position)

State winner(State a, State b, bool a_beats_b, bool b_beats_a) {
  if (math_isnan(a.value) != math_isnan(b.value)) return math_isnan(a.value) ? a : b;
  return a_beats_b || (!b_beats_a && a.position > b.position) ? a : b;
}
#else
struct State {
  T value;
};
#define STATE(value, position) State(value)
#endif

State identity() { return STATE(T(IDENTITY), 0); }

State combine(State a, State b) {
  precise State both = COMBINE;
  return both;
}

shared State exchanged[CHAINS][THREADS];

// Turns each member's `totals` into the whole team's, and gives it those of the members `before`
// it. The whole workgroup must call it together.
void scan_team(inout State totals[CHAINS], out State before[CHAINS]) {
  const int BITS_IN_SHARED_ROUND = 3;
  const uint thread = local_index();
  UNROLLED(chain, CHAINS) before[chain] = identity();

  // A team's threads differ in these bits of their numbers, which are dealt with lowest first.
  int bit = args.spacing_bits;
  const int end = bit + args.team_bits;

#if SUBGROUP_SIZE
  for (; bit < min(end, findLSB(SUBGROUP_SIZE)); ++bit) {
    UNROLLED(chain, CHAINS) {
      const State other = STATE(shuffle_xor(totals[chain].value, 1u << bit),
                                shuffle_xor(totals[chain].position, 1u << bit));
      if ((thread >> bit & 1) != 0) before[chain] = combine(other, before[chain]);
      totals[chain] = combine(totals[chain], other);
    }
  }
#endif

  for (; bit < end; bit += BITS_IN_SHARED_ROUND) {
    const uint partners = 1u << min(end - bit, BITS_IN_SHARED_ROUND);
    const uint first = thread & ~((partners - 1) << bit);
    UNROLLED(chain, CHAINS) {
      exchanged[chain][thread] = totals[chain];
      totals[chain] = identity();
    }
    barrier();
    for (uint partner = 0; partner < partners; ++partner) {
      const uint other = first + (partner << bit);
      UNROLLED(chain, CHAINS) {
        if (other == thread) before[chain] = combine(totals[chain], before[chain]);
        totals[chain] = combine(totals[chain], exchanged[chain][other]);
      }
    }
    barrier();
  }
}
