// A few vectors times a matrix, on the matrix units, with no shared memory on the way.
// Each thread puts runs of the matrix straight into its own elements of the first factor, so a
// fragment's columns are not neighbours in the depth; the vectors are dealt out to match. Each of
// the LAYERS subgroups makes the whole tile, transposed, from its own share of the depth.
#include "ops/core/matrix_units/matrix_units.glsl"

#include "ops/gemm/epilogue.glsl"
#include "ops/gemm/tile.glsl"

const uint LINE_FRAGMENTS = TILE_COLUMNS / FRAGMENT_M;
const uint VECTOR_FRAGMENTS = (TILE_ROWS + FRAGMENT_N - 1) / FRAGMENT_N;

// In a step, each thread of a TEAM loads a run of WEIGHTS from each of their lines.
const uint WEIGHTS = 128 / (WEIGHT_BITS != 0 ? WEIGHT_BITS : 16);
const uint STEP_DEPTH = TEAM * WEIGHTS;
const uint STEPS = TILE_DEPTH / LAYERS / STEP_DEPTH;

// What a thread holds of one fragment of the matrix, and then of the vectors.
const uint OWN_LINES = FRAGMENT_M * TEAM / SUBGROUP_SIZE;
const uint OWN_DEPTH = FRAGMENT_K / TEAM;
const uint OWN_VECTORS = FRAGMENT_N * VECTOR_TEAM / SUBGROUP_SIZE;
const uint OWN_VECTOR_DEPTH = FRAGMENT_K / VECTOR_TEAM;
const uint ORDER[] = {VECTOR_ORDER};

const uint LINES = LINE_FRAGMENTS * OWN_LINES;
const uint VECTORS = VECTOR_FRAGMENTS * OWN_VECTORS;

// A thread needs the vectors at the places of its own run, or, if it has no team, of every run.
const uint VECTOR_RUNS = TEAM / VECTOR_TEAM * WEIGHTS / VECTOR_WIDTH;

#if WEIGHT_BITS == 4 && defined(COMPUTES_float16) && HAS_FLOAT16
#define DECODES_PAIRS
#endif
#if WEIGHT_BITS
#include "ops/gemm/quantized.glsl"
#endif

struct Step {
  uvec4 weights[LINES];
  uvec2 groups[LINES];
  uvec4 vectors[VECTORS][VECTOR_RUNS];
};

Sums sums[LINE_FRAGMENTS][VECTOR_FRAGMENTS];

// Lines past the last repeat it, and so do vectors: their sums are never stored.
index_t lines[LINES], line_starts[LINES], vector_starts[VECTORS];

uint first_row_of(uint vector) { return vector * (SUBGROUP_SIZE / VECTOR_TEAM); }

void find_starts(Tile tile) {
  UNROLLED(i, LINES) {
    const uint line = gl_SubgroupInvocationID / TEAM + i * (SUBGROUP_SIZE / TEAM);
    lines[i] = min(tile.column + line, args.columns - 1);
    line_starts[i] = tile.batch * args.b_strides[0] + lines[i] * args.b_strides[1];
  }
  UNROLLED(i, VECTORS) {
    const index_t row = tile.row + gl_SubgroupInvocationID / VECTOR_TEAM + first_row_of(i);
    vector_starts[i] = tile.batch * args.a_strides[0] + min(row, args.rows - 1) * args.a_strides[1];
  }
}

// Past the end of the depth, both factors are zeros.
Step load_step(index_t first_k, index_t end_k) {
  Step step;
  const index_t k = first_k + gl_SubgroupInvocationID % TEAM * WEIGHTS;
  UNROLLED(i, LINES) {
#if WEIGHT_BITS
    step.weights[i] = k < end_k ? load_weights(line_starts[i], k, WEIGHTS) : uvec4(0);
#else
    step.weights[i] = k < end_k ? load_words(b, line_starts[i] + k, WEIGHTS) : uvec4(0);
#endif
#if WEIGHT_BITS == 4
    step.groups[i] = k < end_k ? load_group(lines[i], k) : uvec2(0);
#endif
  }
  UNROLLED(i, VECTORS) {
    UNROLLED(run, VECTOR_RUNS) {
      const index_t at =
          VECTOR_TEAM == TEAM ? k : first_k + run / (WEIGHTS / VECTOR_WIDTH) * WEIGHTS;
      const index_t offset = vector_starts[i] + at + run % (WEIGHTS / VECTOR_WIDTH) * VECTOR_WIDTH;
      const bool exists = first_row_of(i) < TILE_ROWS && at < end_k;
      step.vectors[i][run] = exists ? load_words(a, offset, VECTOR_WIDTH) : uvec4(0);
    }
  }
  return step;
}

// The lane of a run that goes into the fragments as its `number`th.
uint lane_of(uint number) {
#ifdef DECODES_PAIRS
  return number / 8 * 8 + number % 8 / 2 + number % 2 * 4;
#else
  return number;
#endif
}

Element element_in(uvec4 words, uint lane) {
#ifdef COMPUTES_float16
  return unpackFloat2x16(words[lane / 2])[lane % 2];
#else
  return Element(decode_lane(a, words, lane));
#endif
}

Element weight_of(uvec4 words, uvec2 group, uint number) {
#ifdef DECODES_PAIRS
  return weight_pair_in(words[number / 8], number % 8 / 2, group)[number % 2];
#elif WEIGHT_BITS == 4
  return narrowed(fma(weight_in(words, number), scale_in(group), zero_in(group)));
#elif WEIGHT_BITS == 8
  return Element(weight_in(words, number));
#else
  return element_in(words, number);
#endif
}

// `slice` counts the fragments that a step's depth fills.
FragmentB vectors_of(Step step, uint fragment, uint slice) {
  FragmentB vectors;
  UNROLLED(e, OWN_VECTORS * OWN_VECTOR_DEPTH) {
    const uint vector = fragment * OWN_VECTORS + ORDER[e] / OWN_VECTOR_DEPTH;
    const uint place = ORDER[e] % OWN_VECTOR_DEPTH;
    const uint member = VECTOR_TEAM == TEAM ? 0 : place / TEAM_RUN % TEAM;
    const uint own =
        VECTOR_TEAM == TEAM ? place : place / (TEAM_RUN * TEAM) * TEAM_RUN + place % TEAM_RUN;
    const uint lane = member * WEIGHTS + lane_of(slice * OWN_DEPTH + own);
    vectors[e] = element_in(step.vectors[vector][lane / VECTOR_WIDTH], lane % VECTOR_WIDTH);
  }
  return vectors;
}

void add_step(Step step) {
  UNROLLED(slice, WEIGHTS / OWN_DEPTH) {
    FragmentB vectors[VECTOR_FRAGMENTS];
    UNROLLED(j, VECTOR_FRAGMENTS) vectors[j] = vectors_of(step, j, slice);
    UNROLLED(i, LINE_FRAGMENTS) {
      FragmentA weights;
      UNROLLED(e, OWN_LINES * OWN_DEPTH) {
        const uint line = i * OWN_LINES + e / OWN_DEPTH;
        weights[e] =
            weight_of(step.weights[line], step.groups[line], slice * OWN_DEPTH + e % OWN_DEPTH);
      }
      UNROLLED(j, VECTOR_FRAGMENTS) sums[i][j] = coopMatMulAdd(weights, vectors[j], sums[i][j]);
    }
  }
}

// Each layer's sums for one fragment's worth of rows, which is all that may fit.
const uint LAYER_SUMS = min(TILE_ROWS, FRAGMENT_N) * TILE_COLUMNS;
shared float layer_sums[LAYERS * LAYER_SUMS];

void store_rows(Tile tile, uint fragment) {
  UNROLLED(i, LINE_FRAGMENTS) {
    UNROLLED(e, OWN_LINES * OWN_DEPTH) {
      const uint line =
          gl_SubgroupInvocationID / TEAM + (i * OWN_LINES + e / OWN_DEPTH) * (SUBGROUP_SIZE / TEAM);
      const uint run = e % OWN_DEPTH / TEAM_RUN * TEAM + gl_SubgroupInvocationID % TEAM;
      const uint row = run * TEAM_RUN + e % TEAM_RUN;
      if (row >= TILE_ROWS) continue;
      layer_sums[gl_SubgroupID * LAYER_SUMS + row * TILE_COLUMNS + line] = sums[i][fragment][e];
    }
  }
  barrier();
  [[dont_unroll]] for (uint at = gl_LocalInvocationID.x; at < LAYER_SUMS; at += THREADS) {
    const index_t row = tile.row + fragment * FRAGMENT_N + at / TILE_COLUMNS;
    const index_t column = tile.column + at % TILE_COLUMNS;
    if (row >= args.rows || column >= args.columns) continue;
    float total = 0;
    UNROLLED(layer, LAYERS) total += layer_sums[layer * LAYER_SUMS + at];
    store_sum(tile.output_batch, row, column, total);
  }
}

void main() {
  const Tile tile = find_tile();
  find_starts(tile);
  UNROLLED(i, LINE_FRAGMENTS) {
    UNROLLED(j, VECTOR_FRAGMENTS) sums[i][j] = Sums(0.0);
  }
  const index_t first_k = tile.first_k + gl_SubgroupID * STEPS * STEP_DEPTH;
  [[dont_unroll]] for (index_t k = first_k; k < tile.end_k; k += TILE_DEPTH) {
    Step steps[STEPS];
    UNROLLED(i, STEPS) steps[i] = load_step(k + i * STEP_DEPTH, tile.end_k);
    // Without it, each load would be put off until its step.
    if (STEPS > 1) subgroupBarrier();
    UNROLLED(i, STEPS) add_step(steps[i]);
  }
  UNROLLED(j, VECTOR_FRAGMENTS) {
    store_rows(tile, j);
    if (VECTOR_FRAGMENTS > 1) barrier();
  }
}
