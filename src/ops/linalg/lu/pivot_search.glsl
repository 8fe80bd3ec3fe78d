// Defines team_best(), which finds the first of the largest candidates for a pivot.
struct Candidate {
  T_REAL size;
  uint row;
};

const Candidate NO_CANDIDATE = Candidate(T_REAL(-1), 0u);

// NaN counts as the largest, so that it spreads and the order stays total.
Candidate candidate(T x, uint row) {
  const T_REAL size = taxicab(x);
  return Candidate(isnan(size) ? T_REAL(INFINITY) : size, row);
}

Candidate better(Candidate a, Candidate b) {
  const bool keeps = any(bvec2(a.size > b.size, all(bvec2(a.size == b.size, a.row < b.row))));
  return Candidate(mix(b.size, a.size, keeps), mix(b.row, a.row, keeps));
}

#define TEAM_FUNCTION team_best
#define TEAM_STATE Candidate
#define TEAM_COMBINE better
#define TEAM_SHUFFLE(a, mask) Candidate(shuffle_xor(a.size, mask), shuffle_xor(a.row, mask))
#include "ops/core/row_mapping/team_reduce.glsl"
