// The second pass of stream compaction. The rank of a set element of the mask, a prefix sum, is its
// index in a list. nonzero writes its coordinates there, masked_select writes its value there, and
// masked_scatter reads its value from there.
//
// A workgroup does one chunk. It first packs a tile's set positions in shared memory, so that
// accesses to the list coalesce.
#include "ops/indexing/compaction/mask.glsl"

shared uint set_positions[TILE];

void transfer(index_t rank, index_t position) {
#if defined(LISTS_COORDINATES)
  if (rank >= args.list_length) return;
  UNRAVEL(coordinates, position, args.shape);
  UNROLLED(dim, coordinates.length()) {
    store(dst, rank * args.list_stride + dim * args.coordinate_stride,
          coordinates[coordinates.length() - 1 - dim]);
  }
#else
  UNRAVEL(coordinates, position, args.sizes);
  LOCATE(offset, coordinates, args.value_strides);
#if defined(LISTS_VALUES)
  store(dst, rank * args.list_stride, load(src, offset));
#else
  if (check_index(int64_t(rank), args.list_length)) {
    store(dst, offset, load(src, rank * args.list_stride));
  }
#endif
#endif
}

index_t count_in_earlier_chunks() {
  index_t count = 0;
  for (index_t chunk = gl_LocalInvocationID.x; chunk < group_index(); chunk += THREADS) {
    count += index_t(load(counts, chunk));
  }
  return workgroup_sum(count);
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  index_t first_rank = count_in_earlier_chunks();
  for (index_t tile = chunk_begin(); tile < chunk_end(); tile += TILE) {
    uint flags = flags_in(tile);
    index_t found;
    // The barriers in here also protect `set_positions` until every thread is done with the last
    // tile.
    uint slot = uint(exclusive_prefix_sum(bitCount(flags), found));
    for (; flags != 0; flags &= flags - 1) {
      set_positions[slot++] = thread * VECTOR_WIDTH + findLSB(flags);
    }
    barrier();
    for (uint i = thread; i < found; i += THREADS) {
      transfer(first_rank + i, tile + set_positions[i]);
    }
    first_rank += found;
  }
}
