// The state that a scan carries along a row, and an exclusive scan across the threads of a team, by
// subgroup shuffles and then through shared memory.
#include "ops/core/math/math.glsl"
#include "ops/core/row_mapping/rows.glsl"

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

State identity() { return STATE(T_FROM(IDENTITY), 0); }

State combine(State a, State b) {
  precise State both = COMBINE;
  return both;
}

shared State exchanged[SCANS][THREADS];

// Does SCANS scans at once. Each thread passes its own `aggregates`, and gets back the whole
// team's, with the `prefix` of the threads before it. The whole workgroup must call it together.
void scan_in_team(inout State aggregates[SCANS], out State prefix[SCANS]) {
  const int BITS_IN_SHARED_ROUND = 3;
  const uint thread = local_index();
  UNROLLED(scan, SCANS) prefix[scan] = identity();

  // A team's threads differ in these bits of their local indices. The lowest is scanned first.
  int bit = args.spacing_bits;
  const int end = bit + args.team_bits;

#if SUBGROUP_SIZE
  for (; bit < min(end, findLSB(SUBGROUP_SIZE)); ++bit) {
    UNROLLED(scan, SCANS) {
      const State other = STATE(shuffle_xor(aggregates[scan].value, 1u << bit),
                                shuffle_xor(aggregates[scan].position, 1u << bit));
      if ((thread >> bit & 1) != 0) prefix[scan] = combine(other, prefix[scan]);
      aggregates[scan] = combine(aggregates[scan], other);
    }
  }
#endif

  for (; bit < end; bit += BITS_IN_SHARED_ROUND) {
    const uint partners = 1u << min(end - bit, BITS_IN_SHARED_ROUND);
    const uint first = thread & ~((partners - 1) << bit);
    UNROLLED(scan, SCANS) {
      exchanged[scan][thread] = aggregates[scan];
      aggregates[scan] = identity();
    }
    barrier();
    for (uint partner = 0; partner < partners; ++partner) {
      const uint other = first + (partner << bit);
      UNROLLED(scan, SCANS) {
        if (other == thread) prefix[scan] = combine(aggregates[scan], prefix[scan]);
        aggregates[scan] = combine(aggregates[scan], exchanged[scan][other]);
      }
    }
    barrier();
  }
}
