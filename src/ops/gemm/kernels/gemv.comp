// GEMV for up to 8 vectors: the TILE_M rows of A, times the matrix B. A team of threads computes
// TILE_N columns of every row. Its members divide K between them, and reduce at the end.
//
// For coalescing, adjacent threads read adjacent vectors of B. So they are in the same team if B is
// K-major, and in adjacent teams otherwise.
#include "ops/gemm/epilogue/epilogue.glsl"
#include "ops/gemm/kernels/gemv_main_loop.glsl"

void store_total(uint team, uint number, T total) {
  index_t batch = group_index() * count_teams() + team;
  if (batch >= args.teams) return;
  const index_t column = take_remainder(batch, args.blocks) * TILE_N + number % TILE_N;
  const index_t row = number / TILE_N;
  if (row < args.m && column < args.n) store_element(batch, row, column, total);
}

void main() {
#ifdef BLOCK_BYTES
  prepare_decoder();
#endif
  const uint thread = local_index();
  const uint team = B_IS_K_MAJOR != 0 ? thread / uint(args.team_size) : thread % count_teams();
  const uint member = B_IS_K_MAJOR != 0 ? thread % uint(args.team_size) : thread / count_teams();
  UNROLLED(i, ACCUMULATORS) accumulators[i] = T(0);

  index_t batch = group_index() * count_teams() + team;
  if (batch < args.teams) {
    const index_t first_column = take_remainder(batch, args.blocks) * TILE_N;
    const index_t first_k = take_remainder(batch, args.split_k) * args.k_per_split;
    UNROLLED(m, TILE_M) {
      const index_t row = min(index_t(m), args.m - 1);
      a_starts[m] = batch * args.a_strides[0] + row * args.a_strides[1];
    }
    UNROLLED(vector, STEP_VECTORS) {
      const index_t n = min(first_column + vector, args.n - 1);
      b_starts[vector] = batch * args.b_strides[0] + n * args.b_strides[1];
    }
    main_loop(first_k + member * STEP_K, min(first_k + args.k_per_split, args.k));
  }
  reduce_teams(team, member);
}
