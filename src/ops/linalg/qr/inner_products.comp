// Sums one run of TEAM * ROWS rows of a^H b, for a block of WIDTH x WIDTH results. A thread adds
// only its own ROWS terms in turn, and the team adds the rest pairwise.
#include "ops/linalg/core/team.glsl"
#include "ops/core/row_mapping/team_sum.glsl"

void main() {
  find_task();
  const index_t first_b = take_remainder(chunk, args.b_blocks) * WIDTH;
  const index_t first_a = take_remainder(chunk, args.a_blocks) * WIDTH, run = chunk;

  T sums[WIDTH][WIDTH];
  UNROLLED(i, WIDTH)
    UNROLLED(j, WIDTH) sums[i][j] = ZERO;
  const index_t end = min((run + 1) * ROWS * TEAM, args.rows);
  for (index_t row = run * ROWS * TEAM + member; row < end; row += TEAM) {
    T right[WIDTH];
    UNROLLED(j, WIDTH) right[j] = load(b, AT(b, row, min(first_b + j, args.b_columns - 1)));
    UNROLLED(i, WIDTH) {
      const T left = conjugate(load(a, AT(a, row, min(first_a + i, args.a_columns - 1))));
      UNROLLED(j, WIDTH) sums[i][j] += times(left, right[j]);
    }
  }

  UNROLLED(i, WIDTH) {
    UNROLLED(j, WIDTH) {
      const T sum = sum_in_team(sums[i][j]);
      if (has_task && member == 0 && first_a + i < args.a_columns && first_b + j < args.b_columns) {
        store(parts, AT(parts, first_a + i, first_b + j) + run, sum);
      }
    }
  }
}
