// An all-reduce within a team: a butterfly of subgroup shuffles, and then rounds through shared
// memory.
//
// Defines `TEAM_STATE TEAM_FUNCTION(TEAM_STATE)`, which gives every thread of a team the
// TEAM_COMBINE of all their states, in a fixed order. The whole workgroup must call it together.
//
// Define those three macros and include this, once for each function. TEAM_COMBINE must be
// commutative. For a structure, also define TEAM_SHUFFLE, as subgroupShuffleXor of each field.
// A kernel that maps its threads without rows.h sets the arguments team_bits and spacing_bits.
#ifdef VECTOR_ROWS
#include "ops/core/row_mapping/rows.glsl"
#endif

#ifndef TEAM_SHUFFLE
#define TEAM_SHUFFLE subgroupShuffleXor
#endif

shared TEAM_STATE PASTE(TEAM_FUNCTION, _states)[THREADS];

TEAM_STATE TEAM_FUNCTION(TEAM_STATE state) {
  // A round through shared memory combines eight states, which on most devices is all the
  // subgroups.
  const int BITS_IN_SHARED_ROUND = 3;

  // A team's threads differ in these bits of their local indices. The lowest is reduced first.
  int bit = args.spacing_bits;
  const int end = bit + args.team_bits;

#if SUBGROUP_SIZE
  for (; bit < min(end, findLSB(SUBGROUP_SIZE)); ++bit) {
    const TEAM_STATE other = TEAM_SHUFFLE(state, 1u << bit);
    state = TEAM_COMBINE(state, other);
  }
#endif

  const uint thread = local_index();
  for (; bit < end; bit += BITS_IN_SHARED_ROUND) {
    const uint partners = 1u << min(end - bit, BITS_IN_SHARED_ROUND);
    const uint first = thread & ~((partners - 1) << bit);
    PASTE(TEAM_FUNCTION, _states)[thread] = state;
    barrier();
    state = PASTE(TEAM_FUNCTION, _states)[first];
    for (uint partner = 1; partner < partners; ++partner) {
      const TEAM_STATE other = PASTE(TEAM_FUNCTION, _states)[first + (partner << bit)];
      state = TEAM_COMBINE(state, other);
    }
    barrier();
  }
  return state;
}

#undef TEAM_FUNCTION
#undef TEAM_STATE
#undef TEAM_COMBINE
#undef TEAM_SHUFFLE
