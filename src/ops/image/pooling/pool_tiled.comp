// Small sliding windows, whose geometry is constant. A thread makes a tile of outputs: COLUMNS
// along axis 0 by ROWS along axis 1. It loads each line of input under the tile once, in aligned
// runs, and hands the elements to every window that holds them. Loads are clamped rather than
// skipped, so that no branch keeps them from overlapping.
#include "ops/image/pooling/reduction.glsl"

#define COLUMNS STORE_RUN
#define REACH(axis, outputs) \
  ((outputs - 1) * STRIDES[axis] + (WINDOWS[axis] - 1) * DILATIONS[axis] + 1)

// A line starts at a run's boundary, LEAD elements before the first window.
const uint LEAD = (LOAD_RUN - PADDING[0] % LOAD_RUN) % LOAD_RUN;
const uint RUNS_IN_LINE = (LEAD + REACH(0, COLUMNS) + LOAD_RUN - 1) / LOAD_RUN;
const uint LINES = REACH(1, ROWS);

// A line of input along axis 0, or the start of finding one.
struct Line {
  index_t offset;
  index_t position;
  bool is_inside;
};

// A coordinate before the input's start has wrapped round, so one comparison finds both edges.
index_t window_start(index_t place[AXES], uint axis) {
  return place[axis] * STRIDES[axis] - PADDING[axis];
}

Line line_at(Line line, uint axis, index_t coordinate) {
  const index_t last = args.src_sizes[axis] - 1;
  const index_t clamped = IS_POOLED[axis] != 0 ? min(coordinate, last) : coordinate;
  const bool is_inside = clamped == coordinate;
  return Line(line.offset + clamped * args.src_strides[axis],
              line.position + position_along(axis, coordinate), line.is_inside && is_inside);
}

// A layer is one of the windows' taps along the axes beyond the tile's two.
Line layer_at(index_t place[AXES], uint layer) {
  Line line = Line(0, 0, true);
  UNROLLED(outer, AXES - 2) {
    const uint axis = outer + 2;
    line = line_at(line, axis, window_start(place, axis) + layer % WINDOWS[axis] * DILATIONS[axis]);
    layer /= WINDOWS[axis];
  }
  return line;
}

void load_line(Line line, index_t start, out Partial elements[RUNS_IN_LINE * LOAD_RUN]) {
  UNROLLED(run, RUNS_IN_LINE) {
    const index_t first = start + run * LOAD_RUN;
    const index_t clamped = IS_POOLED[0] != 0 ? min(first, args.src_sizes[0] - LOAD_RUN) : first;
    const bool is_inside = line.is_inside && clamped == first;
    T values[LOAD_RUN];
    load_vector(src, line.offset + clamped * (LOAD_RUN > 1 ? 1 : args.src_strides[0]), values);
    UNROLLED(lane, LOAD_RUN) {
      const T value = values[lane];
      elements[run * LOAD_RUN + lane] =
          partial_of(is_inside ? value : NEUTRAL, line.position + position_along(0, first + lane));
    }
  }
}

bool row_holds_line(uint row, uint line) {
  const uint distance = line - row * STRIDES[1];
  return distance % DILATIONS[1] == 0 && distance / DILATIONS[1] < WINDOWS[1];
}

void append_line(inout Partial row[COLUMNS], Partial elements[RUNS_IN_LINE * LOAD_RUN]) {
  UNROLLED(column, COLUMNS)
    UNROLLED(tap, WINDOWS[0]) {
      append(row[column], elements[LEAD + column * STRIDES[0] + tap * DILATIONS[0]]);
    }
}

void main() {
  if (thread_index() >= args.count) return;
  UNRAVEL(place, thread_index(), args.tiles);
  place[0] *= COLUMNS;
  // The last tile moves back to fit, and stores some of its neighbour's results again.
  place[1] = min(place[1] * ROWS, args.last_tile_row);

  Partial tile[ROWS][COLUMNS];
  UNROLLED(row, ROWS)
    UNROLLED(column, COLUMNS) {
      tile[row][column] =
          partial_of(NEUTRAL, first_position(moved(moved(place, 1, row), 0, column)));
    }
  UNROLLED(layer, LAYERS)
    UNROLLED(line, LINES) {
      Partial elements[RUNS_IN_LINE * LOAD_RUN];
      load_line(line_at(layer_at(place, layer), 1, window_start(place, 1) + line),
                window_start(place, 0) - LEAD, elements);
      UNROLLED(row, ROWS) {
        if (row_holds_line(row, line)) append_line(tile[row], elements);
      }
    }
  UNROLLED(row, ROWS) store_results(moved(place, 1, row), tile[row]);
}
