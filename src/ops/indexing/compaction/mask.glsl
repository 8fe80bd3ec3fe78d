// What both passes of stream compaction share. A workgroup walks its chunk of the mask a tile at a
// time, and a thread tests VECTOR_WIDTH consecutive elements.
#include "ops/core/loop_nest.glsl"

const uint TILE = THREADS * VECTOR_WIDTH;

index_t chunk_begin() { return group_index() * args.chunk_elements; }
index_t chunk_end() { return min(chunk_begin() + args.chunk_elements, args.count); }

uint is_set(VALUE(mask) bits) { return uint((bits & VALUE(mask)(args.magnitude_bits)) != 0); }

// One bit for each of this thread's elements of the tile that starts at `tile`.
uint flags_in(index_t tile) {
  const index_t first = tile + gl_LocalInvocationID.x * VECTOR_WIDTH;
  uint flags = 0;
#if IS_VECTORIZED
  if (first + VECTOR_WIDTH <= args.count) {
    VALUE(mask) elements[VECTOR_WIDTH];
    load_vector(mask, first, elements);
    UNROLLED(lane, VECTOR_WIDTH) flags |= is_set(elements[lane]) << lane;
    return flags;
  }
#endif
  for (uint lane = 0; lane < VECTOR_WIDTH && first + lane < args.count; ++lane) {
    UNRAVEL(coordinates, first + lane, args.sizes);
    LOCATE(offset, coordinates, args.mask_strides);
    flags |= is_set(load(mask, offset)) << lane;
  }
  return flags;
}

shared index_t partial_sums[THREADS];

// A Hillis-Steele scan. Returns the sum of `value` over earlier threads, and sets `total` to the
// sum over all. The whole workgroup must call it.
index_t exclusive_prefix_sum(index_t value, out index_t total) {
  const uint thread = gl_LocalInvocationID.x;
  index_t sum = value;
  for (uint stride = 1; stride < THREADS; stride *= 2) {
    partial_sums[thread] = sum;
    barrier();
    if (thread >= stride) sum += partial_sums[thread - stride];
    barrier();
  }
  if (thread == THREADS - 1) partial_sums[0] = sum;
  barrier();
  total = partial_sums[0];
  barrier();
  return sum - value;
}

index_t workgroup_sum(index_t value) {
  index_t total;
  exclusive_prefix_sum(value, total);
  return total;
}
