// Finds the z for which the computed roots are exact, by Loewner's formula. Eigenvectors made from
// it are orthogonal however close the roots are. See merge.glsl.
#include "ops/linalg/spectral/tridiagonal/merge.glsl"

#define TEAM_FUNCTION product_in_team
#define TEAM_STATE T
#define TEAM_COMBINE times
#include "ops/core/row_mapping/team_reduce.glsl"

void main() {
  const Team team = find_team();
  const T z = load(zs, team.row), pole = load(poles, team.row);
  T weight = 1;
  EACH_ROW(i, team) {
    const T other = load(poles, team.first + i);
    const T origin = load(origins, team.first + i), offset = load(offsets, team.first + i);
    if (z == 0 || load(weights, team.first + i) == 0) continue;
    // Each leader gives the factor (its root - pole) / (its pole - pole). Most are nearly 1, and
    // are rounded less as 1 plus a small excess.
    const T gap = other == pole ? ONE : pole - other;
    const T excess = divide(distance_to(other, origin, offset), gap);
    if (other == pole) {
      weight *= -excess;
    } else if (abs(excess) < 0.25) {
      weight += weight * excess;
    } else {
      weight *= divide(distance_to(pole, origin, offset), gap);
    }
  }
  weight = product_in_team(weight);
  if (!team.stores) return;
  store(corrected_zs, team.row,
        z == 0 ? T(0) : z * math_sqrt(math_divide(weight, load(group_squares, team.row))));
}
