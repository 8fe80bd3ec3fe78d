// Each row writes its eigenvalue and its eigenvector of the rank-one update, in the place that
// sorts the values. See merge.glsl.
#include "ops/linalg/spectral/tridiagonal/merge.glsl"

T4 add_sums(T4 a, T4 b) { return T4(a.xy + b.xy, 0, 0); }

#define TEAM_FUNCTION sums_in_team
#define TEAM_STATE T4
#define TEAM_COMBINE add_sums
#include "ops/core/row_mapping/team_reduce.glsl"

struct Root {
  T origin;
  T offset;
  T z;
  T earlier_norm;  // of z, in the group's rows before this one
};

// An element of the eigenvector, before that is normalized.
T element_of(Team team, Root root, uint i) {
  if (root.z == 0) return i == team.place ? 1 : 0;
  const T pole = load(poles, team.first + i);
  if (root.earlier_norm == 0) {
    const T z = load(corrected_zs, team.first + i);
    return divide(z, z == 0 ? ONE : distance_to(pole, root.origin, root.offset));
  }
  if (i == team.place) return -root.earlier_norm;
  const bool is_earlier = i < team.place && pole == root.origin;
  return is_earlier ? load(zs, team.first + i) * divide(root.z, root.earlier_norm) : 0;
}

precise T value_of(index_t row) { return load(origins, row) + load(offsets, row); }

void main() {
  const Team team = find_team();
  const Root root = Root(load(origins, team.row), load(offsets, team.row), load(zs, team.row),
                         math_sqrt(load(earlier_squares, team.row)));
  const T value = value_of(team.row);

  // The vector's squares, and how many values come before this one.
  T4 sums = T4(0);
  EACH_ROW(i, team) {
    const T x = element_of(team, root, i), other = value_of(team.first + i);
    sums.x += x * x;
    if (other < value || other == value && i < team.place) sums.y += 1;
  }
  sums = sums_in_team(sums);
  const uint rank = uint(sums.y), wanted = args.wanted, block = merge_size() / 2;
  if (!team.exists || rank >= wanted) return;

  if (team.stores) {
    const int exponent = args.is_last != 0 ? load(exponents, team.merge) : 0;
    store(values, team.merge * wanted + rank, scaled(value, exponent));
  }
  const T scale = math_divide(ONE, math_sqrt(sums.x));
  EACH_ROW(i, team) {
    const uint side = i < block ? 0 : 1;
    store(vectors, ((2 * team.merge + side) * wanted + rank) * block + i - side * block,
          scale * element_of(team, root, i));
  }
}
