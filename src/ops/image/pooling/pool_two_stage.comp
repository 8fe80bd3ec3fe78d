// Large or adaptive windows, not dilated, over whole rows. A band is the input under one row of
// outputs, and a workgroup takes a few bands. First each thread reduces LOAD_RUN neighbouring
// columns of a band into shared memory, so that loads are coalesced wherever the windows' edges
// fall. Then each thread reduces the columns of one window.
#include "ops/image/pooling/reduction.glsl"

// A gap after every BANKS columns spreads threads that are a power of two apart over the banks.
shared Partial columns[MAX_COLUMNS + MAX_COLUMNS / BANKS];
uint slot_of(uint column) { return column + column / BANKS; }

index_t first_band() { return group_index() * args.bands_in_group; }

index_t[AXES] place_of(index_t band, index_t along_row) {
  UNRAVEL(outer, first_band() + band, args.band_sizes);
  index_t place[AXES];
  place[0] = along_row;
  UNROLLED(axis, AXES - 1) place[axis + 1] = outer[axis];
  return place;
}

// `count` is a constant once this is inlined. All loads come before the first use of any.
void append_rows(inout Partial partials[LOAD_RUN], index_t offset, index_t position, uint count) {
  T values[1 << BATCH_LEVELS][LOAD_RUN];
  UNROLLED(row, values.length()) {
    if (row < count) load_vector(src, offset + row * args.src_strides[1], values[row]);
  }
  UNROLLED(row, values.length())
    UNROLLED(lane, LOAD_RUN) {
      const index_t own_position = position + position_along(1, row) + position_along(0, lane);
      if (row < count) append(partials[lane], partial_of(values[row][lane], own_position));
    }
}

// Takes the rows in the largest batches that fit, so that no load is wasted or masked.
void append_layer(inout Partial partials[LOAD_RUN], index_t offset, index_t position,
                  index_t rows) {
  UNROLLED(level, BATCH_LEVELS + 1) {
    const uint batch = 1 << BATCH_LEVELS - level;
    [[dont_unroll]] for (; rows >= batch; rows -= batch) {
      append_rows(partials, offset, position, batch);
      offset += batch * args.src_strides[1];
      position += position_along(1, batch);
    }
  }
}

void reduce_columns(uint run) {
  index_t band = run;
  const index_t column = take_remainder(band, args.runs_in_row) * LOAD_RUN;
  const index_t place[AXES] = place_of(band, 0);
  index_t corner[AXES];
  index_t position = 0;
  UNROLLED(axis, AXES) {
    corner[axis] = axis == 0 ? column : span_of(axis, place[axis]).first;
    position += position_along(axis, corner[axis]);
  }
  LOCATE(offset, corner, args.src_strides);

  Partial partials[LOAD_RUN];
  UNROLLED(lane, LOAD_RUN) partials[lane] = partial_of(NEUTRAL, position + position_along(0, lane));
  const index_t rows = elements_along(1, place[1], false);
  const index_t layers = elements_along(2, place[2], false);
  for (index_t layer = 0; layer < layers; ++layer) {
    append_layer(partials, offset + layer * args.src_strides[2],
                 position + position_along(2, layer), rows);
  }
  UNROLLED(lane, LOAD_RUN) columns[slot_of(run * LOAD_RUN + lane)] = partials[lane];
}

void reduce_window(uint window) {
  index_t band = window;
  const index_t along_row = take_remainder(band, args.windows_in_row);
  const Span span = span_of(0, along_row);
  const uint row_start = uint(band * args.src_sizes[0]);
  Partial whole[1] = {columns[slot_of(row_start + uint(span.first))]};
  for (uint column = uint(span.first) + 1; column < span.end; ++column) {
    merge(whole[0], columns[slot_of(row_start + column)]);
  }
  store_results(place_of(band, along_row), whole);
}

void main() {
  const index_t bands = min(args.bands_in_group, args.band_count - first_band());
  const uint runs = uint(bands * args.runs_in_row.value);
  const uint windows = uint(bands * args.windows_in_row.value);
  for (uint run = gl_LocalInvocationID.x; run < runs; run += THREADS) reduce_columns(run);
  barrier();
  for (uint window = gl_LocalInvocationID.x; window < windows; window += THREADS) {
    reduce_window(window);
  }
}
