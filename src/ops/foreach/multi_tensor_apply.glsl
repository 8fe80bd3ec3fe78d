// The loop of a Batch. A workgroup takes one chunk of one row, and a thread STEPS runs of
// VECTOR_WIDTH neighbouring elements of it, a workgroup's width apart. A shader calls find_row()
// and then visit_chunk(), and defines apply(), which is given one element of each list.
#include "ops/core/math/math.glsl"

void apply(inout T x[LISTS]);

const uint CHUNK = THREADS * STEPS * VECTOR_WIDTH;

#define APPLY(ACTION, list, number) ACTION(list, number)
#define SKIP(ACTION, list, number)
// clang-format off
#define FOR_READ_LISTS(ACTION)                                                        \
  IF_READ_0(ACTION, list0, 0) IF_READ_1(ACTION, list1, 1) IF_READ_2(ACTION, list2, 2) \
  IF_READ_3(ACTION, list3, 3) IF_READ_4(ACTION, list4, 4)
#define FOR_WRITTEN_LISTS(ACTION)                                                              \
  IF_WRITTEN_0(ACTION, list0, 0) IF_WRITTEN_1(ACTION, list1, 1) IF_WRITTEN_2(ACTION, list2, 2) \
  IF_WRITTEN_3(ACTION, list3, 3) IF_WRITTEN_4(ACTION, list4, 4)
// clang-format on

// The last row that starts at or before this workgroup's chunk, which passes over empty rows.
void find_row() {
  table_row = 0;
  for (uint rows = uint(args.table_rows); rows > 1; rows -= rows / 2) {
    const uint middle = table_row + rows / 2;
    if (index_cell_of(middle, first_chunk) <= group_index()) table_row = middle;
  }
}

#define NOTE_ALIGNMENT(list, number) \
  excess |= uint(address_of(list)) % (VECTOR_WIDTH * PASTE(list, _BYTES));

bool has_aligned_vectors() {
  uint excess = 0;
  FOR_READ_LISTS(NOTE_ALIGNMENT)
  FOR_WRITTEN_LISTS(NOTE_ALIGNMENT)
  return excess == 0;
}

#define LOAD_RUN(list, number)                                         \
  {                                                                    \
    VALUE(list) run[VECTOR_WIDTH];                                     \
    load_vector(list, first + step * THREADS * VECTOR_WIDTH, run);     \
    UNROLLED(lane, VECTOR_WIDTH) x[step][lane][number] = T(run[lane]); \
  }

#define STORE_RUN(list, number)                                             \
  {                                                                         \
    VALUE(list) run[VECTOR_WIDTH];                                          \
    UNROLLED(lane, VECTOR_WIDTH)                                            \
      run[lane] = PASTE(PASTE(list, _DTYPE), _from)(x[step][lane][number]); \
    store_vector(list, first + step * THREADS * VECTOR_WIDTH, run);         \
  }

// All loads come before any store, so that they overlap.
void visit_runs(index_t first) {
  T x[STEPS][VECTOR_WIDTH][LISTS];
  UNROLLED(step, STEPS) {
    FOR_READ_LISTS(LOAD_RUN)
  }
  UNROLLED(step, STEPS) {
    UNROLLED(lane, VECTOR_WIDTH) apply(x[step][lane]);
    FOR_WRITTEN_LISTS(STORE_RUN)
  }
}

#define LOAD_ONE(list, number) x[number] = T(load(list, i));
#define STORE_ONE(list, number) store(list, i, x[number]);

void visit_element(index_t i) {
  T x[LISTS];
  FOR_READ_LISTS(LOAD_ONE)
  apply(x);
  FOR_WRITTEN_LISTS(STORE_ONE)
}

void visit_chunk() {
  const index_t start = (group_index() - index_cell(first_chunk)) * CHUNK;
  const uint size = uint(min(index_cell(count) - start, CHUNK));
  if (size == CHUNK && has_aligned_vectors()) {
    visit_runs(start + gl_LocalInvocationID.x * VECTOR_WIDTH);
  } else {
    for (uint i = gl_LocalInvocationID.x; i < size; i += THREADS) visit_element(start + i);
  }
}
