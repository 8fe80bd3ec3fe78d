// Multi-tensor apply: one dispatch loops over the tensors of a Batch (see multi_tensor_apply.h). A
// workgroup takes one chunk of one row, and each thread VECTORS_PER_THREAD vectors of that chunk,
// interleaved so that accesses coalesce.
//
// A shader defines apply(), which is given one element of each list, and calls find_row() and then
// apply_to_chunk().
#include "ops/core/math/math.glsl"

void apply(inout T x[LISTS]);

const uint CHUNK = THREADS * VECTORS_PER_THREAD * VECTOR_WIDTH;

#define APPLY(ACTION, list, list_index) ACTION(list, list_index)
#define SKIP(ACTION, list, list_index)
// clang-format off
#define FOR_READ_LISTS(ACTION)                                                        \
  IF_READ_0(ACTION, list0, 0) IF_READ_1(ACTION, list1, 1) IF_READ_2(ACTION, list2, 2) \
  IF_READ_3(ACTION, list3, 3) IF_READ_4(ACTION, list4, 4)
#define FOR_WRITTEN_LISTS(ACTION)                                                              \
  IF_WRITTEN_0(ACTION, list0, 0) IF_WRITTEN_1(ACTION, list1, 1) IF_WRITTEN_2(ACTION, list2, 2) \
  IF_WRITTEN_3(ACTION, list3, 3) IF_WRITTEN_4(ACTION, list4, 4)
// clang-format on

// Binary search for the row that holds this workgroup's chunk. Taking the last row that starts at
// or before the chunk skips empty rows.
void find_row() {
  table_row = 0;
  for (uint rows = uint(args.table_rows); rows > 1; rows -= rows / 2) {
    const uint middle = table_row + rows / 2;
    if (index_cell_of(middle, first_chunk) <= group_index()) table_row = middle;
  }
}

#define NOTE_ALIGNMENT(list, list_index) \
  misalignment |= uint(address_of(list)) % (VECTOR_WIDTH * PASTE(list, _BYTES));

bool has_aligned_vectors() {
  uint misalignment = 0;
  FOR_READ_LISTS(NOTE_ALIGNMENT)
  FOR_WRITTEN_LISTS(NOTE_ALIGNMENT)
  return misalignment == 0;
}

#define LOAD_VECTOR(list, list_index)                                      \
  {                                                                        \
    VALUE(list) vec[VECTOR_WIDTH];                                         \
    load_vector(list, first + step * THREADS * VECTOR_WIDTH, vec);         \
    UNROLLED(lane, VECTOR_WIDTH) x[step][lane][list_index] = T(vec[lane]); \
  }

#define STORE_VECTOR(list, list_index)                                          \
  {                                                                             \
    VALUE(list) vec[VECTOR_WIDTH];                                              \
    UNROLLED(lane, VECTOR_WIDTH)                                                \
      vec[lane] = PASTE(PASTE(list, _DTYPE), _from)(x[step][lane][list_index]); \
    store_vector(list, first + step * THREADS * VECTOR_WIDTH, vec);             \
  }

// All loads come before any store, so that they overlap.
void apply_to_vectors(index_t first) {
  T x[VECTORS_PER_THREAD][VECTOR_WIDTH][LISTS];
  UNROLLED(step, VECTORS_PER_THREAD) {
    FOR_READ_LISTS(LOAD_VECTOR)
  }
  UNROLLED(step, VECTORS_PER_THREAD) {
    UNROLLED(lane, VECTOR_WIDTH) apply(x[step][lane]);
    FOR_WRITTEN_LISTS(STORE_VECTOR)
  }
}

#define LOAD_ONE(list, list_index) x[list_index] = T(load(list, i));
#define STORE_ONE(list, list_index) store(list, i, x[list_index]);

void apply_to_element(index_t i) {
  T x[LISTS];
  FOR_READ_LISTS(LOAD_ONE)
  apply(x);
  FOR_WRITTEN_LISTS(STORE_ONE)
}

void apply_to_chunk() {
  const index_t start = (group_index() - index_cell(first_chunk)) * CHUNK;
  const uint size = uint(min(index_cell(count) - start, CHUNK));
  if (size == CHUNK && has_aligned_vectors()) {
    apply_to_vectors(start + gl_LocalInvocationID.x * VECTOR_WIDTH);
  } else {
    for (uint i = gl_LocalInvocationID.x; i < size; i += THREADS) apply_to_element(start + i);
  }
}
