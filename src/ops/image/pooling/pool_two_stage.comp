// Pooling forward for large or adaptive windows without dilation, as a two-stage separable
// reduction. A workgroup takes a few whole rows of outputs. First each thread reduces LOAD_WIDTH
// neighbouring columns of the input under an output row into shared memory, so that loads are
// coalesced wherever the windows' edges fall. Then each thread reduces the columns of one window.
#include "ops/image/pooling/reduction.glsl"

// One slot of padding after every BANKS columns avoids bank conflicts at power-of-two strides.
shared Partial columns[MAX_COLUMNS + MAX_COLUMNS / BANKS];
uint slot_of(uint column) { return column + column / BANKS; }

index_t first_out_row() { return group_index() * args.out_rows_in_group; }

index_t[AXES] coords_of(index_t out_row, index_t along_row) {
  UNRAVEL(outer, first_out_row() + out_row, args.out_row_sizes);
  index_t coords[AXES];
  coords[0] = along_row;
  UNROLLED(axis, AXES - 1) coords[axis + 1] = outer[axis];
  return coords;
}

// Reduces `count` input rows, which is a constant once this is inlined. All loads are issued before
// the first use of any, to hide their latency.
void append_rows(inout Partial partials[LOAD_WIDTH], index_t offset, index_t position, uint count) {
  T values[1 << UNROLL_LOG2][LOAD_WIDTH];
  UNROLLED(row, values.length()) {
    if (row < count) load_vector(src, offset + row * args.src_strides[1], values[row]);
  }
  UNROLLED(row, values.length())
    UNROLLED(lane, LOAD_WIDTH) {
      const index_t own_position = position + position_along(1, row) + position_along(0, lane);
      if (row < count) append(partials[lane], partial_of(values[row][lane], own_position));
    }
}

// Reduces the rows of one depth slice, unrolled by falling powers of two, so that no load is wasted
// or masked.
void append_slice(inout Partial partials[LOAD_WIDTH], index_t offset, index_t position,
                  index_t rows) {
  UNROLLED(level, UNROLL_LOG2 + 1) {
    const uint batch = 1 << UNROLL_LOG2 - level;
    [[dont_unroll]] for (; rows >= batch; rows -= batch) {
      append_rows(partials, offset, position, batch);
      offset += batch * args.src_strides[1];
      position += position_along(1, batch);
    }
  }
}

void reduce_columns(uint vec) {
  index_t out_row = vec;
  const index_t column = take_remainder(out_row, args.vectors_in_row) * LOAD_WIDTH;
  const index_t coords[AXES] = coords_of(out_row, 0);
  index_t corner[AXES];
  index_t position = 0;
  UNROLLED(axis, AXES) {
    corner[axis] = axis == 0 ? column : span_of(axis, coords[axis]).first;
    position += position_along(axis, corner[axis]);
  }
  LOCATE(offset, corner, args.src_strides);

  Partial partials[LOAD_WIDTH];
  UNROLLED(lane, LOAD_WIDTH)
    partials[lane] = partial_of(IDENTITY, position + position_along(0, lane));
  const index_t rows = elements_along(1, coords[1], false);
  const index_t slices = elements_along(2, coords[2], false);
  for (index_t slice = 0; slice < slices; ++slice) {
    append_slice(partials, offset + slice * args.src_strides[2],
                 position + position_along(2, slice), rows);
  }
  UNROLLED(lane, LOAD_WIDTH) columns[slot_of(vec * LOAD_WIDTH + lane)] = partials[lane];
}

void reduce_window(uint window) {
  index_t out_row = window;
  const index_t along_row = take_remainder(out_row, args.windows_in_row);
  const Span span = span_of(0, along_row);
  const uint row_start = uint(out_row * args.src_sizes[0]);
  Partial total[1] = {columns[slot_of(row_start + uint(span.first))]};
  for (uint column = uint(span.first) + 1; column < span.end; ++column) {
    merge(total[0], columns[slot_of(row_start + column)]);
  }
  store_results(coords_of(out_row, along_row), total);
}

void main() {
  const index_t out_rows = min(args.out_rows_in_group, args.out_row_count - first_out_row());
  const uint vectors = uint(out_rows * args.vectors_in_row.value);
  const uint windows = uint(out_rows * args.windows_in_row.value);
  for (uint vec = gl_LocalInvocationID.x; vec < vectors; vec += THREADS) reduce_columns(vec);
  barrier();
  for (uint window = gl_LocalInvocationID.x; window < windows; window += THREADS) {
    reduce_window(window);
  }
}
