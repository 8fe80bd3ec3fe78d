// The main loop of the GEMV kernels, for the TILE_M rows of A. The including shader sets
// `a_starts`, and defines read_b_vector(), unless B is the one buffer `b`, whose columns start at
// `b_starts`.
#include "ops/gemm/operands/guarded_load.glsl"

const uint ACCUMULATORS = TILE_M * TILE_N;
#include "ops/gemm/kernels/accumulator_reduce.glsl"

// In one step, a thread covers TILE_N columns by STEP_K of B, with STEP_VECTORS vector loads.
const uint STEP_K = B_IS_K_MAJOR != 0 ? VECTOR_WIDTH : 1;
const uint STEP_VECTORS = B_IS_K_MAJOR != 0 ? TILE_N : 1;

// The number of k that one load of A covers.
const uint A_WIDTH = min(STEP_K, 16 / a_BYTES);

// Rows and columns past the edge are clamped to it: their results are never stored.
index_t a_starts[TILE_M];
index_t b_starts[STEP_VECTORS];

// Past the end of K, both operands read as zeros.
void read_a_vector(uint m, index_t k, bool exists, out T values[A_WIDTH]) {
#if A_IS_VECTORIZED
  const uvec4 words =
      LOAD_IF(exists, load_words(a, a_starts[m] + SAFE(exists, k), A_WIDTH)) & mask_for(exists);
  UNROLLED(i, A_WIDTH) values[i] = decode_lane(a, words, i);
#else
  UNROLLED(i, A_WIDTH) {
    const index_t offset = a_starts[m] + (SAFE(exists, k) + i) * args.a_strides[2];
    values[i] = decode_lane(a, LOAD_IF(exists, load_words(a, offset, 1)) & mask_for(exists), 0);
  }
#endif
}

#ifdef BLOCK_BYTES
#include "ops/gemm/kernels/gemv_quantized.glsl"
#else
#ifdef b_DTYPE
T element_in(uvec4 words, uint lane) { return decode_lane(b, words, lane); }

uvec4 read_b_vector(uint vector, index_t k, bool exists) {
  const index_t offset = b_starts[vector] + SAFE(exists, k) * (STEP_K > 1 ? 1 : args.b_strides[2]);
  return LOAD_IF(exists, load_words(b, offset, VECTOR_WIDTH)) & mask_for(exists);
}
#else
T element_in(uvec4 words, uint lane);
uvec4 read_b_vector(uint vector, index_t k, bool exists);
#endif

void accumulate_step(index_t k, bool exists, uvec4 b_vectors[STEP_VECTORS]) {
  UNROLLED(a_vector, STEP_K / A_WIDTH) {
    UNROLLED(m, TILE_M) {
      T values[A_WIDTH];
      read_a_vector(m, k + a_vector * A_WIDTH, exists, values);
      UNROLLED(i, A_WIDTH) {
        UNROLLED(n, TILE_N) {
          const uint lane = B_IS_K_MAJOR != 0 ? a_vector * A_WIDTH + i : n;
          accumulators[m * TILE_N + n] += values[i] * element_in(b_vectors[n % STEP_VECTORS], lane);
        }
      }
    }
  }
}

void main_loop(index_t first_k, index_t end_k) {
  const index_t spacing = uint(args.team_size) * STEP_K;
  for (; first_k < end_k; first_k += STEPS * spacing) {
    uvec4 b_vectors[STEPS][STEP_VECTORS];
    UNROLLED(step, STEPS) {
      const index_t k = first_k + step * spacing;
      UNROLLED(vector, STEP_VECTORS) b_vectors[step][vector] = read_b_vector(vector, k, k < end_k);
    }
    UNROLLED(step, STEPS) {
      const index_t k = first_k + step * spacing;
      accumulate_step(k, k < end_k, b_vectors[step]);
    }
  }
}
#endif
