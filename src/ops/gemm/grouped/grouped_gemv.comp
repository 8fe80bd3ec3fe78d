// Grouped GEMV. A workgroup multiplies one row of A by a block of columns of the matrix that the
// row has chosen. Each team computes TILE_N columns: its members divide K, and reduce at the end.
// Neighbouring workgroups take the same columns for the next rows, which may share their matrix.
//
// The row is staged in shared memory a k-tile at a time, so a fused prologue runs once a workgroup.
const uint ACCUMULATORS = TILE_N;
#include "ops/gemm/grouped/grouping.glsl"
#include "ops/gemm/kernels/accumulator_reduce.glsl"
#include "ops/gemm/operands/guarded_load.glsl"

#ifdef BLOCK_BYTES
#include "ops/quantized/weights.glsl"
#else
#define stored_k(k) (k)
#endif

// In one step, a thread covers TILE_N columns by STEP_K of B, with STEP_VECTORS vector loads.
const uint STEP_K = B_IS_K_MAJOR != 0 ? VECTOR_WIDTH : 1;
const uint STEP_VECTORS = B_IS_K_MAJOR != 0 ? TILE_N : 1;
const uint TILE_K = TEAM_SIZE * STEPS * STEP_K;
const uint TEAMS = THREADS / TEAM_SIZE;
const uint A_SLOTS = (TILE_K + THREADS - 1) / THREADS;

// Indexed by the lane of a step, and then by the step. The padding avoids bank conflicts.
shared T staged_a[STEP_K][TILE_K / STEP_K + 32 / STEP_K];

index_t first_column, a_start, dst_start;
index_t b_starts[STEP_VECTORS];

void stage_a(index_t first_k, index_t end_k) {
  T values[A_SLOTS];
  UNROLLED(slot, A_SLOTS) {
    const index_t k = min(first_k + slot * THREADS + gl_LocalInvocationID.x, args.k - 1);
    values[slot] = load(a, a_start + stored_k(k) * args.a_strides[2]);
  }
  barrier();
  UNROLLED(slot, A_SLOTS) {
    const uint at = slot * THREADS + gl_LocalInvocationID.x;
    if (at >= TILE_K) break;
    staged_a[at % STEP_K][at / STEP_K] = first_k + at < end_k ? values[slot] : T(0);
  }
  barrier();
}

#ifdef BLOCK_BYTES
// There is one step, of a pack from each of the rows `b_starts`.
void multiply_k_tile(uint member, index_t first_k, index_t end_k) {
  const index_t k = first_k + member * PACK;
  Pack packs[TILE_N];
  UNROLLED(n, TILE_N) packs[n] = load_pack(b_starts[n], k < end_k ? stored_k(k / PACK * PACK) : 0);
  stage_a(first_k, end_k);
  if (k >= end_k) return;
  UNROLLED(number, 2) {
    UNROLLED(n, TILE_N) {
      const Run run = decode_run(packs[n], number);
      float products = 0, inputs = 0;
      UNROLLED(i, RUN) {
        const float value = staged_a[number * RUN + i][member];
        products += value * code_in(run.codes, i);
        inputs += value;
      }
      accumulators[n] += scaled_sum(run, products, inputs);
    }
  }
}
#else
// B's loads are in flight while A is staged. Past `end_k`, both read as zeros.
void multiply_k_tile(uint member, index_t first_k, index_t end_k) {
  uvec4 b_vectors[STEPS][STEP_VECTORS];
  bool exists[STEPS];
  UNROLLED(step, STEPS) {
    const index_t k = first_k + (step * TEAM_SIZE + member) * STEP_K;
    exists[step] = k < end_k;
    const index_t offset = SAFE(exists[step], k) * (STEP_K > 1 ? 1 : args.b_strides[2]);
    UNROLLED(vector, STEP_VECTORS) {
      b_vectors[step][vector] =
          LOAD_IF(exists[step], load_words(b, b_starts[vector] + offset, VECTOR_WIDTH));
    }
  }
  stage_a(first_k, end_k);
  UNROLLED(step, STEPS) {
    UNROLLED(vector, STEP_VECTORS) b_vectors[step][vector] &= mask_for(exists[step]);
    UNROLLED(i, STEP_K) {
      const T value = staged_a[i][step * TEAM_SIZE + member];
      UNROLLED(n, TILE_N) {
        const uint lane = B_IS_K_MAJOR != 0 ? i : n;
        accumulators[n] += value * decode_lane(b, b_vectors[step][n % STEP_VECTORS], lane);
      }
    }
  }
}
#endif

void store_total(uint team, uint number, T total) {
  const index_t column = first_column + team * TILE_N + number;
  if (column < args.n) store(dst, dst_start + column * args.dst_strides[2], total);
}

void main() {
#ifdef BLOCK_BYTES
  prepare_decoder();
#endif
  const uint team = B_IS_K_MAJOR != 0 ? local_index() / TEAM_SIZE : local_index() % TEAMS;
  const uint member = B_IS_K_MAJOR != 0 ? local_index() % TEAM_SIZE : local_index() / TEAMS;
  index_t block = group_index();
  index_t batch = take_remainder(block, args.rows);
  const index_t row = take_remainder(batch, args.rows_per_batch);
  first_column = block * TEAMS * TILE_N;
  a_start = batch * args.a_strides[0] + row * args.a_strides[1];
  dst_start = batch * args.dst_strides[0] + row * args.dst_strides[1];

  index_t batch_of_b;
#ifdef INDICES_OF_B
  const bool has_matrix = find_batch_of_b(batch, batch_of_b);
#else
  check_offsets();
  batch_of_b = find_group(row, 1, 0);
  const bool has_matrix = batch_of_b < args.batches_of_b;
  if (!has_matrix) batch_of_b = 0;
#endif

  // Columns past the edge are clamped to it: their results are never stored.
  UNROLLED(vector, STEP_VECTORS) {
    const index_t last = args.n - TILE_N / STEP_VECTORS;
    const index_t column = min(first_column + team * TILE_N + vector, last);
    b_starts[vector] = batch_of_b * args.b_strides[0] + column * args.b_strides[1];
  }
  UNROLLED(n, TILE_N) accumulators[n] = T(0);
  const index_t end_k = has_matrix ? args.k : 0;
  index_t k = 0;
  [[dont_unroll]] do {
    multiply_k_tile(member, k, end_k);
    k += TILE_K;
  } while (k < end_k);
  reduce_teams(team, member);
}
