// GEMV of one A with two or three K-major matrices, each with a result and perhaps a bias of its
// own. See gemv.comp. A workgroup takes columns of one matrix.
//
// With IS_PAIRED there are two of equal size, and a thread's vectors come from each in turn. It
// stores an element of the first result just before that of the second, so an epilogue can use
// both.
#define TOTALS_TOGETHER (IS_PAIRED + 1)
#include "ops/gemm/kernels/gemv_main_loop.glsl"

const uint OWN_COLUMNS = TILE_N / TOTALS_TOGETHER;

uint group_sibling;
index_t first_block;

uint sibling_of(uint vector) { return IS_PAIRED != 0 ? vector % 2 : group_sibling; }

#if SIBLINGS == 2
#define OF_SIBLING(sibling, of) (sibling == 0 ? of(0) : of(1))
#else
#define OF_SIBLING(sibling, of) (sibling == 0 ? of(0) : sibling == 1 ? of(1) : of(2))
#endif
#define B_ADDRESS(i) address_of(b##i)
#define MAY_TOUCH_B(i) may_touch(b##i, offset, count)
#define B_STRIDE(i) args.b_strides[i]
#define COLUMNS(i) args.columns[i]
#define FIRST_GROUP(i) args.first_groups[i]

#ifdef BLOCK_BYTES
uint64_t weights_address() { return OF_SIBLING(sibling_of(loaded_column), B_ADDRESS); }

bool may_read_weights(index_t offset, uint count) {
  return OF_SIBLING(sibling_of(loaded_column), MAY_TOUCH_B);
}
#else
T element_in(uvec4 words, uint lane) { return decode_lane(b0, words, lane); }

// Choosing an address, and not an accessor, keeps branches from between the loads.
uvec4 read_b_vector(uint vector, index_t k, bool exists) {
  const uint sibling = sibling_of(vector);
  const index_t offset = b_starts[vector] + SAFE(exists, k);
#if CHECKED
  const uint count = VECTOR_WIDTH;
  if (exists && !OF_SIBLING(sibling, MAY_TOUCH_B)) return uvec4(0);
#endif
  const uint64_t address = OF_SIBLING(sibling, B_ADDRESS);
  return LOAD_IF(exists, read_unit(address, offset * b0_BYTES, VECTOR_WIDTH * b0_BYTES)) &
         mask_for(exists);
}
#endif

index_t column_of(uint team, uint vector) {
  return (first_block + team) * OWN_COLUMNS + vector / TOTALS_TOGETHER;
}

void store_total(uint team, uint number, T total) {
  const uint sibling = sibling_of(number);
  const index_t row = number / TILE_N;
  const index_t column = column_of(team, number % TILE_N);
  const index_t columns = OF_SIBLING(sibling, COLUMNS);
  if (row >= args.m || column >= columns) return;
#ifdef bias0_DTYPE
  if (sibling == 0) total += load(bias0, column);
#endif
#ifdef bias1_DTYPE
  if (sibling == 1) total += load(bias1, column);
#endif
#ifdef bias2_DTYPE
  if (sibling == 2) total += load(bias2, column);
#endif
  if (sibling == 0) store(dst0, row * columns + column, total);
  if (sibling == 1) store(dst1, row * columns + column, total);
#if SIBLINGS > 2
  if (sibling == 2) store(dst2, row * columns + column, total);
#endif
}

void main() {
#ifdef BLOCK_BYTES
  prepare_decoder();
#endif
  const uint team = local_index() / uint(args.team_size);
  const uint member = local_index() % uint(args.team_size);
  group_sibling = 0;
#if !IS_PAIRED
  UNROLLED(i, SIBLINGS - 1) group_sibling += uint(group_index() >= args.first_groups[i + 1]);
#endif
  first_block = (group_index() - OF_SIBLING(group_sibling, FIRST_GROUP)) * count_teams();

  UNROLLED(i, ACCUMULATORS) accumulators[i] = T(0);
  UNROLLED(m, TILE_M) a_starts[m] = min(index_t(m), args.m - 1) * args.a_strides[1];
  UNROLLED(vector, TILE_N) {
    const uint sibling = sibling_of(vector);
    const index_t column = min(column_of(team, vector), OF_SIBLING(sibling, COLUMNS) - 1);
    b_starts[vector] = column * OF_SIBLING(sibling, B_STRIDE);
  }
  main_loop(member * STEP_K, args.k);
  reduce_teams(team, member);
}
