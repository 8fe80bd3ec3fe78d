// A few vectors times a matrix. A team of threads makes LINES columns of every row, and its members
// share out the depth. Neighbouring threads read neighbouring runs of the matrix: they are members
// of one team if runs go along the depth, and of neighbouring teams otherwise.
#include "ops/matrix/epilogue.glsl"

const uint SUMS = VECTORS * LINES;
#include "ops/matrix/team_sums.glsl"

// A step is the runs that cover LINES lines by STEP_DEPTH.
const uint STEP_DEPTH = IS_ALONG_DEPTH != 0 ? RUN : 1;
const uint STEP_RUNS = IS_ALONG_DEPTH != 0 ? LINES : 1;

// Rows and lines past the last repeat it: their sums are never stored.
index_t vector_starts[VECTORS];
index_t run_starts[STEP_RUNS];

// Past the end of the depth, both factors are zeros.
void load_vector(uint vector, index_t k, bool exists, out T values[STEP_DEPTH]) {
#if VECTORS_HAVE_RUNS
  const uvec4 words = exists ? load_words(vectors, vector_starts[vector] + k, RUN) : uvec4(0);
  UNROLLED(i, RUN) values[i] = decode_lane(vectors, words, i);
#else
  UNROLLED(i, STEP_DEPTH) {
    const index_t offset = vector_starts[vector] + (k + i) * args.vector_strides[2];
    values[i] = exists ? load(vectors, offset) : T(0);
  }
#endif
}

uvec4 load_matrix(uint run, index_t k, bool exists) {
  const index_t offset = run_starts[run] + (STEP_DEPTH > 1 ? k : k * args.matrix_strides[2]);
  return exists ? load_words(matrix, offset, RUN) : uvec4(0);
}

void add_step(index_t k, bool exists, uvec4 runs[STEP_RUNS]) {
  UNROLLED(vector, VECTORS) {
    T values[STEP_DEPTH];
    load_vector(vector, k, exists, values);
    UNROLLED(line, LINES) {
      UNROLLED(i, STEP_DEPTH) {
        const T element =
            decode_lane(matrix, runs[line % STEP_RUNS], IS_ALONG_DEPTH != 0 ? i : line);
        sums[vector * LINES + line] += values[i] * element;
      }
    }
  }
}

void sum_over_depth(index_t first_k, index_t end_k) {
  const index_t spacing = uint(args.team_size) * STEP_DEPTH;
  for (; first_k < end_k; first_k += STEPS * spacing) {
    uvec4 runs[STEPS][STEP_RUNS];
    UNROLLED(step, STEPS) {
      const index_t k = first_k + step * spacing;
      UNROLLED(run, STEP_RUNS) runs[step][run] = load_matrix(run, k, k < end_k);
    }
    UNROLLED(step, STEPS) {
      const index_t k = first_k + step * spacing;
      add_step(k, k < end_k, runs[step]);
    }
  }
}

void deliver(uint team, uint number, T total) {
  index_t batch = group_index() * count_teams() + team;
  if (batch >= args.teams) return;
  const index_t column = take_remainder(batch, args.blocks) * LINES + number % LINES;
  const index_t row = number / LINES;
  if (row < args.rows && column < args.columns) store_sum(batch, row, column, total);
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  const uint team = IS_ALONG_DEPTH != 0 ? thread / uint(args.team_size) : thread % count_teams();
  const uint member = IS_ALONG_DEPTH != 0 ? thread % uint(args.team_size) : thread / count_teams();
  UNROLLED(i, SUMS) sums[i] = T(0);

  index_t batch = group_index() * count_teams() + team;
  if (batch < args.teams) {
    const index_t first_line = take_remainder(batch, args.blocks) * LINES;
    const index_t first_k = take_remainder(batch, args.splits) * args.split_depth;
    UNROLLED(vector, VECTORS) {
      const index_t row = min(index_t(vector), args.rows - 1);
      vector_starts[vector] = batch * args.vector_strides[0] + row * args.vector_strides[1];
    }
    UNROLLED(run, STEP_RUNS) {
      const index_t line = min(first_line + run, args.columns - 1);
      run_starts[run] = batch * args.matrix_strides[0] + line * args.matrix_strides[1];
    }
    sum_over_depth(first_k + member * STEP_DEPTH, min(first_k + args.split_depth, args.depth));
  }
  add_up_teams(team, member);
}
