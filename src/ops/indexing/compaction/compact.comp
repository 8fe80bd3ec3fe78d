// Pairs the places where a mask is not zero with the rows of a list: it lists their coordinates or
// their values, or gives them the list's values. A workgroup does one chunk. It notes each tile's
// places in shared memory, so that neighbouring threads have neighbouring rows.
#include "ops/indexing/compaction/mask.glsl"

shared uint places[TILE];

void pair_up(index_t row, index_t position) {
#if defined(LISTS_COORDINATES)
  if (row >= args.rows) return;
  UNRAVEL(coordinates, position, args.shape);
  UNROLLED(dim, coordinates.length()) {
    store(dst, row * args.row_stride + dim * args.coordinate_stride,
          coordinates[coordinates.length() - 1 - dim]);
  }
#else
  UNRAVEL(coordinates, position, args.sizes);
  LOCATE(offset, coordinates, args.value_strides);
#if defined(LISTS_VALUES)
  store(dst, row * args.row_stride, load(src, offset));
#else
  if (check_index(int64_t(row), args.rows)) store(dst, offset, load(src, row * args.row_stride));
#endif
#endif
}

index_t rows_of_earlier_chunks() {
  index_t rows = 0;
  for (index_t chunk = gl_LocalInvocationID.x; chunk < group_index(); chunk += THREADS) {
    rows += index_t(load(counts, chunk));
  }
  return workgroup_sum(rows);
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  index_t first_row = rows_of_earlier_chunks();
  for (index_t tile = chunk_begin(); tile < chunk_end(); tile += TILE) {
    uint flags = flags_in(tile);
    index_t found;
    // The barriers in here also keep `places` until every thread is done with the last tile.
    uint slot = uint(sum_before(bitCount(flags), found));
    for (; flags != 0; flags &= flags - 1) places[slot++] = thread * VECTOR_WIDTH + findLSB(flags);
    barrier();
    for (uint i = thread; i < found; i += THREADS) pair_up(first_row + i, tile + places[i]);
    first_row += found;
  }
}
