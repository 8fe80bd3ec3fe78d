// A workgroup writes the states of one row of blocks. It gathers them in shared memory, a window at
// a time, so that each is stored once.
#include "ops/attention/flex/blocks.glsl"

const uint WINDOW = 1024;

shared uint marks[WINDOW];

#define LIST_START(b) \
  (batch * args.b##_strides[0] + head * args.b##_strides[1] + row * args.b##_strides[2])

#define MARK(counts, indices, capacity, state)                                                \
  {                                                                                           \
    const int64_t listed = int64_t(load(counts, LIST_START(counts)));                         \
    const index_t count = index_t(clamp(listed, int64_t(0), int64_t(capacity)));              \
    for (index_t i = local_index(); i < count; i += THREADS) {                                \
      const int64_t block =                                                                   \
          int64_t(load(indices, LIST_START(indices) + i * args.PASTE(indices, _strides)[3])); \
      const uint64_t place = uint64_t(block) - uint64_t(first);                               \
      if (place < WINDOW) atomicMax(marks[uint(place)], state);                               \
    }                                                                                         \
  }

void main() {
  index_t batch = group_index();
  const index_t row = take_remainder(batch, args.query_blocks);
  const index_t head = take_remainder(batch, args.heads);
  for (index_t first = 0; first < args.key_blocks; first += WINDOW) {
    const uint width = uint(min(args.key_blocks - first, WINDOW));
    for (uint i = local_index(); i < width; i += THREADS) marks[i] = EMPTY_BLOCK;
    barrier();
    MARK(partial_counts, partial_indices, args.partial_capacity, PARTIAL_BLOCK)
#ifdef full_counts_DTYPE
    MARK(full_counts, full_indices, args.full_capacity, FULL_BLOCK)
#endif
    barrier();
    for (uint i = local_index(); i < width; i += THREADS) {
      store(states, group_index() * args.key_blocks + first + i, marks[i]);
    }
  }
}
