// Finds each row's kind, and what the secular equation needs of it. See merge.glsl.
#include "ops/linalg/spectral/tridiagonal/merge.glsl"

// The squares of z in the row's group before it and in all of it, and the next higher pole.
T4 combine_scans(T4 a, T4 b) { return T4(a.xy + b.xy, min(a.z, b.z), 0); }

#define TEAM_FUNCTION scan_in_team
#define TEAM_STATE T4
#define TEAM_COMBINE combine_scans
#include "ops/core/row_mapping/team_reduce.glsl"

precise T rounded(T pole) {
  const T rounder = math_copysign(RESOLUTION / EPSILON, pole);
  return abs(pole) < abs(rounder) ? (pole + rounder) - rounder : pole;
}

T z_of(Team team, uint place, T coupling) {
  const uint block = merge_size() / 2;
  const T z = load(vectors, (team.first + block - 1) * block + place);
  return abs(coupling * z) <= RESOLUTION ? 0 : place >= block && coupling < 0 ? -z : z;
}

void main() {
  const Team team = find_team();
  const T coupling = load(couplings, team.first + merge_size() / 2 - 1);
  const T z = z_of(team, team.place, coupling);
  const T value = load(values, team.row);
  const T pole = z == 0 ? value : rounded(value);

  T4 scan = T4(0, 0, T_HIGHEST, 0);
  EACH_ROW(i, team) {
    const T other_z = z_of(team, i, coupling);
    const T other = rounded(load(values, team.first + i));
    const T square = other == pole ? other_z * other_z : 0;
    scan = combine_scans(scan, T4(i < team.place ? square : 0, square,
                                  other_z != 0 && other > pole ? other : T_HIGHEST, 0));
  }
  scan = scan_in_team(scan);
  if (!team.stores) return;
  store(poles, team.row, pole);
  store(zs, team.row, z);
  store(weights, team.row, z != 0 && scan.x == 0 ? abs(coupling) * scan.y : T(0));
  store(earlier_squares, team.row, scan.x);
  store(group_squares, team.row, scan.y);
  store(next_poles, team.row, scan.z);
}
