// A merge finds the eigenpairs of diag(poles) + rho z z^T. The poles are the eigenvalues of two
// blocks, and z is the last row of the first's eigenvectors and the first row of the second's.
//
// Every row of a merge has a team of threads, which scans all of that merge's rows. So nothing
// needs sorting, and deflation is not sequential. A row is one of three kinds:
//
//   deflated  Its z is negligible, and set to 0. Its pole is an eigenvalue.
//   leader    It is the first of a group of equal poles, and has the group's weight in the secular
//             equation. It finds the root above its pole, as an offset from the nearer pole.
//   follower  It is a later row of a group. Its pole is an eigenvalue, whose vector lies in the
//             group's rows up to its own.
//
// Poles that are close but not equal need no deflation, since their differences are exact.
#include "ops/linalg/spectral/precision.glsl"

// Poles are rounded to multiples of this, and a smaller rho z is negligible. That keeps all
// offsets, weights and squares of a merge in float32's range.
const T RESOLUTION = EPSILON / 32;

struct Team {
  index_t merge;
  index_t first;  // the merge's first row, among those of all merges
  index_t row;    // likewise
  uint place;     // the row within the merge
  uint lane;
  bool exists;  // otherwise it only repeats the last team's work, to keep step
  bool stores;
};

Team find_team() {
  Team team;
  const index_t row =
      group_index() * (THREADS >> args.team_bits) + (local_index() >> args.team_bits);
  team.exists = row < args.rows;
  team.row = team.exists ? row : args.rows - 1;
  team.merge = team.row;
  team.place = uint(take_remainder(team.merge, args.size));
  team.first = team.row - team.place;
  team.lane = local_index() & (1u << args.team_bits) - 1;
  team.stores = team.exists && team.lane == 0;
  return team;
}

uint merge_size() { return uint(args.size.value); }

#define EACH_ROW(i, team) for (uint i = team.lane; i < merge_size(); i += 1u << args.team_bits)

// A pole minus a root. Its relative error is small, because no pole is nearer than the origin.
precise T distance_to(T pole, T origin, T offset) { return (pole - origin) - offset; }
