// A deterministic reduction across threads, by subgroup shuffles and then shared memory. A
// workgroup is divided into teams of args.team_size threads, a power of two. Each thread holds
// ACCUMULATORS partial sums, which are added up over its team. The including shader defines:
void store_total(uint team, uint number, T total);  // called once for each total of each team

// One thread stores this many consecutive totals, in order.
#ifndef TOTALS_TOGETHER
#define TOTALS_TOGETHER 1
#endif

T accumulators[ACCUMULATORS];

const uint REDUCED_AT_ONCE = min(ACCUMULATORS, dst_BYTES == 8 ? 4 : 8);
shared T team_partials[(REDUCED_AT_ONCE + 1) * THREADS];

uint count_teams() { return THREADS / uint(args.team_size); }

// The whole workgroup must call this. With subgroups, a team's threads must be consecutive.
void reduce_teams(uint team, uint member) {
  const uint teams = count_teams();
  uint members = args.team_size;
  bool has_partial = true;
#if SUBGROUP_SIZE
  const uint together = min(members, SUBGROUP_SIZE);
  for (uint bit = 1; bit < together; bit *= 2) {
    UNROLLED(i, ACCUMULATORS) accumulators[i] += shuffle_xor(accumulators[i], bit);
  }
  has_partial = (member & together - 1) == 0;
  member >>= findLSB(together);
  members >>= findLSB(together);
#endif
  const uint pitch = REDUCED_AT_ONCE * teams + 1;  // odd, to avoid bank conflicts
  [[dont_unroll]] for (uint first = 0; first < ACCUMULATORS; first += REDUCED_AT_ONCE) {
    barrier();
    UNROLLED(i, ACCUMULATORS) {
      if (i - i % REDUCED_AT_ONCE != first || !has_partial) continue;
      team_partials[member * pitch + i % REDUCED_AT_ONCE * teams + team] = accumulators[i];
    }
    barrier();
    const uint totals = min(REDUCED_AT_ONCE, ACCUMULATORS - first) * teams;
    for (uint i = gl_LocalInvocationID.x; i < totals / TOTALS_TOGETHER; i += THREADS) {
      UNROLLED(next, TOTALS_TOGETHER) {
        const uint number = i / teams * TOTALS_TOGETHER + next;
        const uint at = TOTALS_TOGETHER == 1 ? i : number * teams + i % teams;
        T total = T(0);
        for (uint other = 0; other < members; ++other) total += team_partials[other * pitch + at];
        store_total(i % teams, first + number, total);
      }
    }
  }
}
