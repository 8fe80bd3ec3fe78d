// Writes the coordinates or the values where a mask is not zero. A workgroup does one chunk: it
// lists each tile's places in shared memory, so that neighbouring threads write neighbouring rows.
#include "ops/compact/mask.glsl"

shared uint places[TILE];

void write_row(index_t row, index_t position) {
#if WRITES_COORDINATES
  UNRAVEL(coordinates, position, args.shape);
  UNROLLED(dim, coordinates.length()) {
    store(dst, row * args.dst_stride + dim * args.coordinate_stride,
          coordinates[coordinates.length() - 1 - dim]);
  }
#else
  UNRAVEL(coordinates, position, args.sizes);
  LOCATE(offset, coordinates, args.src_strides);
  store(dst, row * args.dst_stride, load(src, offset));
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
    for (; flags != 0; flags &= flags - 1) places[slot++] = thread * RUN + findLSB(flags);
    barrier();
    for (uint i = thread; i < found; i += THREADS) write_row(first_row + i, tile + places[i]);
    first_row += found;
  }
}
