// Each leader finds its root of 1 + sum(weight / (pole - root)), by bisection on the bits of the
// root's offset. That costs little beside the merge's GEMM, and cannot fail. See merge.glsl.
#include "ops/linalg/spectral/tridiagonal/merge.glsl"
#include "ops/core/row_mapping/team_sum.glsl"

// No offset is outside these.
const T MIN_OFFSET = EPSILON * EPSILON * EPSILON * EPSILON / 256;
const T MAX_OFFSET = 8;

// It rises between poles. The whole workgroup must call it, whether or not it `needs` the value.
T secular_function(Team team, T origin, T offset, bool needs) {
  T sum = 0;
  if (needs) {
    EACH_ROW(i, team) {
      const T weight = load(weights, team.first + i);
      const T gap = distance_to(load(poles, team.first + i), origin, offset);
      sum += divide(weight, weight == 0 ? ONE : gap);
    }
  }
  return 1 + sum_in_team(sum);
}

void main() {
  const Team team = find_team();
  const bool leads = load(weights, team.row) != 0;
  const T pole = load(poles, team.row), next = load(next_poles, team.row);
  const bool is_highest = next == T_HIGHEST;
  const T limit = is_highest ? MAX_OFFSET : (next - pole) / 2;
  const T at_middle = secular_function(team, pole, limit, leads && !is_highest);
  const bool is_below_next = at_middle < 0;
  const T origin = is_below_next ? next : pole;
  const T direction = is_below_next ? -ONE : ONE;

  Bits bits = Bits(0);
  for (int bit = SIGN_PLACE - 1; bit >= 0; --bit) {
    const Bits trial = bits | Bits(1) << bit;
    const bool is_too_near = trial < bits_of(MIN_OFFSET);
    const bool is_inside = leads && !is_too_near && trial <= bits_of(limit);
    const T value = secular_function(team, origin, direction * from_bits(trial), is_inside);
    if (is_too_near || is_inside && direction * value <= 0) bits = trial;
  }
  if (!team.stores) return;
  store(origins, team.row, origin);
  store(offsets, team.row, leads ? direction * from_bits(bits) : T(0));
}
