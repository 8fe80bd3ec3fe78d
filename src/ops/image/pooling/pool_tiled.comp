// Pooling forward for small sliding windows, with register tiling. Kernel size, stride, padding and
// dilation are compile-time constants. A thread computes a tile of outputs: COLUMNS along axis 0 by
// ROWS along axis 1. It loads each line of input under the tile once, in aligned vectors, and feeds
// every window that contains it. Out-of-range loads are clamped and masked, so that no branch
// serializes them.
#include "ops/image/pooling/reduction.glsl"

#define COLUMNS STORE_WIDTH
#define EXTENT(axis, outputs) \
  ((outputs - 1) * STRIDES[axis] + (WINDOWS[axis] - 1) * DILATIONS[axis] + 1)

// A line starts on a vector boundary, LEAD elements before the first window.
const uint LEAD = (LOAD_WIDTH - PADDING[0] % LOAD_WIDTH) % LOAD_WIDTH;
const uint VECTORS_IN_LINE = (LEAD + EXTENT(0, COLUMNS) + LOAD_WIDTH - 1) / LOAD_WIDTH;
const uint LINES = EXTENT(1, ROWS);

// Where a line of input along axis 0 lies. line_at() builds it up one axis at a time.
struct Line {
  index_t offset;
  index_t position;
  bool is_inside;
};

// A coordinate before the input's start wraps round, being unsigned, so one comparison finds both
// edges.
index_t window_start(index_t coords[AXES], uint axis) {
  return coords[axis] * STRIDES[axis] - PADDING[axis];
}

Line line_at(Line line, uint axis, index_t coordinate) {
  const index_t last = args.src_sizes[axis] - 1;
  const index_t clamped = IS_POOLED[axis] != 0 ? min(coordinate, last) : coordinate;
  const bool is_inside = clamped == coordinate;
  return Line(line.offset + clamped * args.src_strides[axis],
              line.position + position_along(axis, coordinate), line.is_inside && is_inside);
}

// A slice is one of a window's taps along the axes beyond the tile's two, such as depth.
Line slice_at(index_t coords[AXES], uint slice) {
  Line line = Line(0, 0, true);
  UNROLLED(outer, AXES - 2) {
    const uint axis = outer + 2;
    line =
        line_at(line, axis, window_start(coords, axis) + slice % WINDOWS[axis] * DILATIONS[axis]);
    slice /= WINDOWS[axis];
  }
  return line;
}

void load_line(Line line, index_t start, out Partial elements[VECTORS_IN_LINE * LOAD_WIDTH]) {
  UNROLLED(vec, VECTORS_IN_LINE) {
    const index_t first = start + vec * LOAD_WIDTH;
    const index_t clamped = IS_POOLED[0] != 0 ? min(first, args.src_sizes[0] - LOAD_WIDTH) : first;
    const bool is_inside = line.is_inside && clamped == first;
    T values[LOAD_WIDTH];
    load_vector(src, line.offset + clamped * (LOAD_WIDTH > 1 ? 1 : args.src_strides[0]), values);
    UNROLLED(lane, LOAD_WIDTH) {
      const T value = values[lane];
      elements[vec * LOAD_WIDTH + lane] =
          partial_of(is_inside ? value : IDENTITY, line.position + position_along(0, first + lane));
    }
  }
}

bool row_reads_line(uint row, uint line) {
  const uint distance = line - row * STRIDES[1];
  return distance % DILATIONS[1] == 0 && distance / DILATIONS[1] < WINDOWS[1];
}

void append_line(inout Partial row[COLUMNS], Partial elements[VECTORS_IN_LINE * LOAD_WIDTH]) {
  UNROLLED(column, COLUMNS)
    UNROLLED(tap, WINDOWS[0]) {
      append(row[column], elements[LEAD + column * STRIDES[0] + tap * DILATIONS[0]]);
    }
}

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(coords, thread_index(), args.tiles);
  coords[0] *= COLUMNS;
  // The last tile moves back to fit, and so stores some of its neighbour's results again.
  coords[1] = min(coords[1] * ROWS, args.last_tile_row);

  Partial tile[ROWS][COLUMNS];
  UNROLLED(row, ROWS)
    UNROLLED(column, COLUMNS) {
      tile[row][column] =
          partial_of(IDENTITY, first_position(moved(moved(coords, 1, row), 0, column)));
    }
  UNROLLED(slice, SLICES)
    UNROLLED(line, LINES) {
      Partial elements[VECTORS_IN_LINE * LOAD_WIDTH];
      load_line(line_at(slice_at(coords, slice), 1, window_start(coords, 1) + line),
                window_start(coords, 0) - LEAD, elements);
      UNROLLED(row, ROWS) {
        if (row_reads_line(row, line)) append_line(tile[row], elements);
      }
    }
  UNROLLED(row, ROWS) store_results(moved(coords, 1, row), tile[row]);
}
