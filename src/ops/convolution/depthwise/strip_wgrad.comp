// Depthwise wgrad, with split-K over the strips. The output has a row for each tap and a column for
// each filter. A thread slides down one strip, and keeps the gradients of the cells whose windows
// are still open. A team of threads has VECTOR_WIDTH filters, and adjacent threads are in adjacent
// teams.
#include "ops/convolution/depthwise/strip.glsl"
#include "ops/gemm/epilogue/epilogue.glsl"

const uint ACCUMULATORS = WINDOW[ROWS] * WINDOW[COLUMNS] * VECTOR_WIDTH;
#include "ops/gemm/kernels/accumulator_reduce.glsl"

index_t split, first_filter;

uvec4 gradient_words[STRIP_COLUMNS];
float gradients[OPEN_CELLS][STRIP_COLUMNS][VECTOR_WIDTH];  // by age

void fetch_gradients(index_t plane, uint row, uint first_column) {
  const index_t line = plane + min(row, uint(args.out_sizes[ROWS] - 1)) * args.grad_strides[3];
  UNROLLED(i, STRIP_COLUMNS) {
    const uint column = min(first_column + i, uint(args.out_sizes[COLUMNS] - 1));
    gradient_words[i] = load_words(grad, line + column * args.grad_strides[4], VECTOR_WIDTH);
  }
}

// The newest cells have so many columns inside the strip and the image.
void age_gradients(uint columns) {
  UNROLLED(i, OPEN_CELLS - 1) gradients[OPEN_CELLS - 1 - i] = gradients[OPEN_CELLS - 2 - i];
  UNROLLED(i, STRIP_COLUMNS) {
    const uvec4 masked = mix(uvec4(0), gradient_words[i], bvec4(i < columns));
    UNROLLED(lane, VECTOR_WIDTH) gradients[0][i][lane] = decode_lane(grad, masked, lane);
  }
}

void add_window_row(uint row) {
  UNROLLED(cell, STRIP_COLUMNS) {
    UNROLLED(column, WINDOW[COLUMNS]) {
      const uint from = cell * CELL_STEP[COLUMNS] + TAP_INPUT(COLUMNS, column);
      UNROLLED(lane, VECTOR_WIDTH) {
        accumulators[(row * WINDOW[COLUMNS] + column) * VECTOR_WIDTH + lane] +=
            step_values[ROW_OF_TAP(row)][from][lane] * gradients[AGE_OF_TAP(row)][cell][lane];
      }
    }
  }
}

void add_strip(index_t strip, index_t channel) {
  const uint first_column = uint(take_remainder(strip, args.strips_across)) * STRIP_COLUMNS;
  const uint first_row = uint(take_remainder(strip, args.strips_down)) * args.strip_rows;
  const uint rows = min(uint(args.strip_rows), args.out_sizes[ROWS] - first_row);
  const index_t plane = strip * args.grad_strides[0] + channel * args.grad_strides[1];
  first_offset = strip * args.src_strides[0] + channel * args.src_strides[1];
  first_input = first_input_of(uvec3(0, first_row, first_column));
  fetch_step(0);
  fetch_gradients(plane, first_row, first_column);
  UNROLLED(age, OPEN_CELLS) age_gradients(0);

  [[dont_unroll]] for (uint step = 0; step < rows + OPEN_CELLS - 1; ++step) {
    age_gradients(step < rows ? args.out_sizes[COLUMNS] - first_column : 0);
    fetch_gradients(plane, first_row + step + 1, first_column);
    if (take_step(step)) {
      UNROLLED(row, WINDOW[ROWS]) add_window_row(row);
    }
  }
}

void store_total(uint team, uint number, T total) {
  const index_t column = first_filter + team * VECTOR_WIDTH + number % VECTOR_WIDTH;
  if (column < args.n) store_element(split, number / VECTOR_WIDTH, column, total);
}

void main() {
  const uint team = gl_LocalInvocationID.x % count_teams();
  const uint member = gl_LocalInvocationID.x / count_teams();
  split = group_index();
  first_filter = take_remainder(split, args.blocks) * count_teams() * VECTOR_WIDTH;
  UNROLLED(i, ACCUMULATORS) accumulators[i] = 0;

  const index_t strip = split * uint(args.team_size) + member;
  const index_t channel = first_filter + team * VECTOR_WIDTH;
  if (strip < args.strips && channel < args.n) add_strip(strip, channel);
  reduce_teams(team, member);
}
