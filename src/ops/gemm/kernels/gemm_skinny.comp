// Skinny GEMM (small M) on matrix units, whose operands go from global memory straight into
// fragments, without shared memory. It computes the transposed tile: the weights (the GEMM's B) are
// the MMA's A fragments, and the inputs (the GEMM's A) are its B fragments.
//
// Each thread puts whole vectors of weights into the fragment elements that it owns. That permutes
// K, so the inputs are permuted to match. With sliced K, each of the K_SLICES subgroups computes
// the whole tile from its own slice of K.
#include "ops/core/matrix_units/matrix_units.glsl"

#include "ops/gemm/epilogue/epilogue.glsl"
#include "ops/gemm/kernels/tile_scheduler.glsl"

const uint WEIGHT_FRAGMENTS = TILE_N / FRAGMENT_M;
const uint INPUT_FRAGMENTS = (TILE_M + FRAGMENT_N - 1) / FRAGMENT_N;

// A TEAM is the threads that share a row of a fragment (see fragment_layout.h). In one step along
// K, each of them loads a 16-byte vector, or a pack, from each of the team's weight rows.
#ifdef BLOCK_BYTES
#include "ops/quantized/weights.glsl"
const uint WEIGHTS_PER_LOAD = PACK;
#else
#define Pack uvec4
#define stored_k(k) (k)
const uint WEIGHTS_PER_LOAD = 8;
#endif
const uint STEP_K = TEAM * WEIGHTS_PER_LOAD;
const uint STEPS = TILE_K / K_SLICES / STEP_K;

// The rows and the k that one thread holds of a weight fragment, and of an input fragment.
const uint OWN_WEIGHT_ROWS = FRAGMENT_M * TEAM / SUBGROUP_SIZE;
const uint OWN_WEIGHT_K = FRAGMENT_K / TEAM;
const uint OWN_INPUT_ROWS = FRAGMENT_N * INPUT_TEAM / SUBGROUP_SIZE;
const uint OWN_INPUT_K = FRAGMENT_K / INPUT_TEAM;
const uint ORDER[] = {INPUT_ORDER};

const uint WEIGHT_ROWS = WEIGHT_FRAGMENTS * OWN_WEIGHT_ROWS;
const uint INPUT_ROWS = INPUT_FRAGMENTS * OWN_INPUT_ROWS;

// A thread loads the inputs at the same k as its weights. If it holds an input row alone
// (INPUT_TEAM is 1), it loads them at the k of its whole team.
const uint INPUT_VECTORS = TEAM / INPUT_TEAM * WEIGHTS_PER_LOAD / VECTOR_WIDTH;

struct Step {
  Pack weights[WEIGHT_ROWS];
  uvec4 inputs[INPUT_ROWS][INPUT_VECTORS];
};

Sums accumulators[WEIGHT_FRAGMENTS][INPUT_FRAGMENTS];

// Rows past the edge are clamped to it, to save a bounds check: their results are never stored.
index_t weight_starts[WEIGHT_ROWS], input_starts[INPUT_ROWS];

uint first_row_of(uint input_row) { return input_row * (SUBGROUP_SIZE / INPUT_TEAM); }

void find_starts(Tile tile) {
  UNROLLED(i, WEIGHT_ROWS) {
    const uint weight_row = gl_SubgroupInvocationID / TEAM + i * (SUBGROUP_SIZE / TEAM);
    weight_starts[i] = min(tile.column + weight_row, args.n - 1);
#ifndef BLOCK_BYTES
    weight_starts[i] = tile.batch * args.b_strides[0] + weight_starts[i] * args.b_strides[1];
#endif
  }
  UNROLLED(i, INPUT_ROWS) {
    const index_t row = tile.row + gl_SubgroupInvocationID / INPUT_TEAM + first_row_of(i);
    input_starts[i] = tile.batch * args.a_strides[0] + min(row, args.m - 1) * args.a_strides[1];
  }
}

// Past the end of K the inputs read as zeros, and so do weights that are not quantized.
Step load_step(index_t first_k, index_t end_k) {
  Step step;
  const index_t k = first_k + gl_SubgroupInvocationID % TEAM * WEIGHTS_PER_LOAD;
  UNROLLED(i, WEIGHT_ROWS) {
#ifdef BLOCK_BYTES
    step.weights[i] = load_pack(weight_starts[i], k < end_k ? stored_k(k / PACK * PACK) : 0);
#else
    step.weights[i] = k < end_k ? load_words(b, weight_starts[i] + k, WEIGHTS_PER_LOAD) : uvec4(0);
#endif
  }
  UNROLLED(i, INPUT_ROWS) {
    UNROLLED(vector, INPUT_VECTORS) {
      const index_t at = INPUT_TEAM == TEAM ? k
                                            : first_k + vector / (WEIGHTS_PER_LOAD / VECTOR_WIDTH) *
                                                            WEIGHTS_PER_LOAD;
      const index_t offset =
          input_starts[i] +
          stored_k(at + vector % (WEIGHTS_PER_LOAD / VECTOR_WIDTH) * VECTOR_WIDTH);
      const bool exists = first_row_of(i) < TILE_M && at < end_k;
      step.inputs[i][vector] = exists ? load_words(a, offset, VECTOR_WIDTH) : uvec4(0);
    }
  }
  return step;
}

// Returns the lane of a loaded vector that becomes the thread's `number`th element along K.
uint lane_of(uint number) {
#ifdef DEQUANTIZES_PAIRS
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

#if !defined(BLOCK_BYTES) || defined(DEQUANTIZES_PAIRS)
#define Decoded Pack
#define decode_pack(pack) (pack)
#else
#define Decoded Run[2]
#define decode_pack(pack) Run[2](decode_run(pack, 0), decode_run(pack, 1))
#endif

Element weight_of(Decoded weights, uint number) {
#ifdef DEQUANTIZES_PAIRS
  return weight_pair_in(weights, number / 8, number % 8 / 2)[number % 2];
#elif !defined(BLOCK_BYTES)
  return element_in(weights, number);
#elif BLOCK_WEIGHTS == 1 && !defined(group_scales_DTYPE)
  return Element(code_in(weights[number / RUN].codes, number % RUN));  // a byte needs no rounding
#else
  return narrowed(weight_in(weights[number / RUN], number % RUN));
#endif
}

// Builds an input fragment. One step along K feeds several MMAs, and `mma_step` says which.
FragmentB input_fragment(Step step, uint fragment, uint mma_step) {
  FragmentB inputs;
  UNROLLED(e, OWN_INPUT_ROWS * OWN_INPUT_K) {
    const uint input_row = fragment * OWN_INPUT_ROWS + ORDER[e] / OWN_INPUT_K;
    const uint position = ORDER[e] % OWN_INPUT_K;
    const uint member = INPUT_TEAM == TEAM ? 0 : position / TEAM_VECTOR_WIDTH % TEAM;
    const uint own = INPUT_TEAM == TEAM
                         ? position
                         : position / (TEAM_VECTOR_WIDTH * TEAM) * TEAM_VECTOR_WIDTH +
                               position % TEAM_VECTOR_WIDTH;
    const uint lane = member * WEIGHTS_PER_LOAD + lane_of(mma_step * OWN_WEIGHT_K + own);
    inputs[e] = element_in(step.inputs[input_row][lane / VECTOR_WIDTH], lane % VECTOR_WIDTH);
  }
  return inputs;
}

void accumulate_step(Step step) {
  Decoded decoded[WEIGHT_ROWS];
  UNROLLED(i, WEIGHT_ROWS) decoded[i] = decode_pack(step.weights[i]);
  UNROLLED(mma_step, WEIGHTS_PER_LOAD / OWN_WEIGHT_K) {
    FragmentB inputs[INPUT_FRAGMENTS];
    UNROLLED(j, INPUT_FRAGMENTS) inputs[j] = input_fragment(step, j, mma_step);
    UNROLLED(i, WEIGHT_FRAGMENTS) {
      FragmentA weights;
      UNROLLED(e, OWN_WEIGHT_ROWS * OWN_WEIGHT_K) {
        const uint weight_row = i * OWN_WEIGHT_ROWS + e / OWN_WEIGHT_K;
        weights[e] = weight_of(decoded[weight_row], mma_step * OWN_WEIGHT_K + e % OWN_WEIGHT_K);
      }
      UNROLLED(j, INPUT_FRAGMENTS)
        accumulators[i][j] = coopMatMulAdd(weights, inputs[j], accumulators[i][j]);
    }
  }
}

// Scratch for the sliced-K reduction. It holds one fragment's rows at a time; more may not fit.
const uint SLICE_PARTIALS = min(TILE_M, FRAGMENT_N) * TILE_N;
shared float slice_partials[K_SLICES * SLICE_PARTIALS];

void store_rows(Tile tile, uint fragment) {
  UNROLLED(i, WEIGHT_FRAGMENTS) {
    UNROLLED(e, OWN_WEIGHT_ROWS * OWN_WEIGHT_K) {
      const uint weight_row = gl_SubgroupInvocationID / TEAM +
                              (i * OWN_WEIGHT_ROWS + e / OWN_WEIGHT_K) * (SUBGROUP_SIZE / TEAM);
      const uint vector =
          e % OWN_WEIGHT_K / TEAM_VECTOR_WIDTH * TEAM + gl_SubgroupInvocationID % TEAM;
      const uint row = vector * TEAM_VECTOR_WIDTH + e % TEAM_VECTOR_WIDTH;
      if (row >= TILE_M) continue;
      slice_partials[gl_SubgroupID * SLICE_PARTIALS + row * TILE_N + weight_row] =
          accumulators[i][fragment][e];
    }
  }
  barrier();
  [[dont_unroll]] for (uint at = gl_LocalInvocationID.x; at < SLICE_PARTIALS; at += THREADS) {
    const index_t row = tile.row + fragment * FRAGMENT_N + at / TILE_N;
    const index_t column = tile.column + at % TILE_N;
    if (row >= args.m || column >= args.n) continue;
    float total = 0;
    UNROLLED(k_slice, K_SLICES) total += slice_partials[k_slice * SLICE_PARTIALS + at];
    store_element(tile.output_batch, row, column, total);
  }
}

void main() {
#ifdef BLOCK_BYTES
  prepare_decoder();
#endif
  const Tile tile = find_tile();
  find_starts(tile);
  UNROLLED(i, WEIGHT_FRAGMENTS) {
    UNROLLED(j, INPUT_FRAGMENTS) accumulators[i][j] = Sums(0.0);
  }
  const index_t first_k = tile.first_k + gl_SubgroupID * STEPS * STEP_K;
  [[dont_unroll]] for (index_t k = first_k; k < tile.end_k; k += TILE_K) {
    Step steps[STEPS];
    UNROLLED(i, STEPS) steps[i] = load_step(k + i * STEP_K, tile.end_k);
    // Without this barrier, the compiler would delay each load until the step that uses it.
    if (STEPS > 1) subgroupBarrier();
    UNROLLED(i, STEPS) accumulate_step(steps[i]);
  }
  UNROLLED(j, INPUT_FRAGMENTS) {
    store_rows(tile, j);
    if (INPUT_FRAGMENTS > 1) barrier();
  }
}
