// A few vectors times a matrix. A team of threads makes LINES columns of every row, and its members
// share out the depth. Neighbouring threads read neighbouring runs of the matrix: they are members
// of one team if runs go along the depth, and of neighbouring teams otherwise.
#include "ops/gemm/epilogue.glsl"

const uint SUMS = VECTORS * LINES;
#include "ops/gemm/team_sums.glsl"

// A step is the runs that cover LINES lines by STEP_DEPTH.
const uint STEP_DEPTH = IS_ALONG_DEPTH != 0 ? VECTOR_WIDTH : 1;
const uint STEP_RUNS = IS_ALONG_DEPTH != 0 ? LINES : 1;

// The part of a step's depth that one load of a vector covers.
const uint PIECE = min(STEP_DEPTH, 16 / a_BYTES);

// Rows and lines past the last repeat it: their sums are never stored.
index_t vector_starts[VECTORS];
index_t run_starts[STEP_RUNS];
index_t first_line;

// Past the end of the depth, both factors are zeros.
void load_piece(uint vector, index_t k, bool exists, out T values[PIECE]) {
#if VECTORS_HAVE_RUNS
  const uvec4 words = exists ? load_words(a, vector_starts[vector] + k, PIECE) : uvec4(0);
  UNROLLED(i, PIECE) values[i] = decode_lane(a, words, i);
#else
  UNROLLED(i, PIECE) {
    const index_t offset = vector_starts[vector] + (k + i) * args.a_strides[2];
    values[i] = exists ? load(a, offset) : T(0);
  }
#endif
}

#if WEIGHT_BITS
#include "ops/gemm/quantized.glsl"
#define element_in weight_in

uvec4 load_matrix(uint run, index_t k, bool exists) {
  return exists ? load_weights(run_starts[run], k, VECTOR_WIDTH) : uvec4(0);
}
#else
T element_in(uvec4 words, uint lane) { return decode_lane(b, words, lane); }

uvec4 load_matrix(uint run, index_t k, bool exists) {
  const index_t offset = run_starts[run] + (STEP_DEPTH > 1 ? k : k * args.b_strides[2]);
  return exists ? load_words(b, offset, VECTOR_WIDTH) : uvec4(0);
}
#endif

// Adds a step's products to `totals`, and the vectors' own elements to `vector_totals`.
void add_products(index_t k, bool exists, uvec4 runs[STEP_RUNS], inout T totals[SUMS],
                  inout T vector_totals[VECTORS]) {
  UNROLLED(piece, STEP_DEPTH / PIECE) {
    UNROLLED(vector, VECTORS) {
      T values[PIECE];
      load_piece(vector, k + piece * PIECE, exists, values);
      UNROLLED(i, PIECE) {
        vector_totals[vector] += values[i];
        UNROLLED(line, LINES) {
          const uint lane = IS_ALONG_DEPTH != 0 ? piece * PIECE + i : line;
          totals[vector * LINES + line] += values[i] * element_in(runs[line % STEP_RUNS], lane);
        }
      }
    }
  }
}

// A step is within one group of weights, whose scale and zero are applied to its totals.
void add_step(index_t k, bool exists, uvec4 runs[STEP_RUNS]) {
  T vector_totals[VECTORS];
  UNROLLED(vector, VECTORS) vector_totals[vector] = T(0);
#if WEIGHT_BITS == 4
  uvec2 groups[LINES];
  UNROLLED(line, LINES) {
    groups[line] = exists ? load_group(min(first_line + line, args.columns - 1), k) : uvec2(0);
  }
  T totals[SUMS];
  UNROLLED(i, SUMS) totals[i] = T(0);
  add_products(k, exists, runs, totals, vector_totals);
  UNROLLED(i, SUMS) {
    sums[i] += totals[i] * scale_in(groups[i % LINES]);
    sums[i] += vector_totals[i / LINES] * zero_in(groups[i % LINES]);
  }
#else
  add_products(k, exists, runs, sums, vector_totals);
#endif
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
  const uint thread = local_index();
  const uint team = IS_ALONG_DEPTH != 0 ? thread / uint(args.team_size) : thread % count_teams();
  const uint member = IS_ALONG_DEPTH != 0 ? thread % uint(args.team_size) : thread / count_teams();
  UNROLLED(i, SUMS) sums[i] = T(0);

  index_t batch = group_index() * count_teams() + team;
  if (batch < args.teams) {
    first_line = take_remainder(batch, args.blocks) * LINES;
    const index_t first_k = take_remainder(batch, args.splits) * args.split_depth;
    UNROLLED(vector, VECTORS) {
      const index_t row = min(index_t(vector), args.rows - 1);
      vector_starts[vector] = batch * args.a_strides[0] + row * args.a_strides[1];
    }
    UNROLLED(run, STEP_RUNS) {
      const index_t line = min(first_line + run, args.columns - 1);
      run_starts[run] = batch * args.b_strides[0] + line * args.b_strides[1];
    }
    sum_over_depth(first_k + member * STEP_DEPTH, min(first_k + args.split_depth, args.depth));
  }
  add_up_teams(team, member);
}
