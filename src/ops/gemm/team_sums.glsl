// Adds up, in a fixed order, the SUMS partial sums that each thread of a team holds. A workgroup is
// several teams of args.team_size, a power of two. The shader supplies:
void deliver(uint team, uint number, T total);  // called once for each sum of each team

T sums[SUMS];

const uint SUMS_AT_ONCE = min(SUMS, dst_BYTES == 8 ? 4 : 8);
shared T team_parts[(SUMS_AT_ONCE + 1) * THREADS];

uint count_teams() { return THREADS / uint(args.team_size); }

// The whole workgroup must call this. With subgroups, a team's members must be neighbours.
void add_up_teams(uint team, uint member) {
  const uint teams = count_teams();
  uint members = args.team_size;
  bool has_part = true;
#if SUBGROUP_SIZE
  const uint together = min(members, SUBGROUP_SIZE);
  for (uint bit = 1; bit < together; bit *= 2) {
    UNROLLED(i, SUMS) sums[i] += shuffle_xor(sums[i], bit);
  }
  has_part = (member & together - 1) == 0;
  member >>= findLSB(together);
  members >>= findLSB(together);
#endif
  const uint pitch = SUMS_AT_ONCE * teams + 1;  // odd, to spread the members over the banks
  [[dont_unroll]] for (uint first = 0; first < SUMS; first += SUMS_AT_ONCE) {
    barrier();
    UNROLLED(i, SUMS) {
      if (i - i % SUMS_AT_ONCE != first || !has_part) continue;
      team_parts[member * pitch + i % SUMS_AT_ONCE * teams + team] = sums[i];
    }
    barrier();
    const uint totals = min(SUMS_AT_ONCE, SUMS - first) * teams;
    for (uint i = gl_LocalInvocationID.x; i < totals; i += THREADS) {
      T total = T(0);
      for (uint other = 0; other < members; ++other) total += team_parts[other * pitch + i];
      deliver(i % teams, first + i / teams, total);
    }
  }
}
