// Depthwise convolution: fprop, or dgrad if IS_TRANSPOSED. A thread computes a strip. If that
// SLIDES, it keeps the weights in registers, and adds each row of inputs to every cell that it
// reaches. Otherwise the strip is one row of outputs, and the window is walked a row at a time.
#include "ops/convolution/depthwise/strip.glsl"

const uint ROW_LENGTH = STRIP_COLUMNS * CELL[COLUMNS];

#define ROW_OF_SUMS(name) float name[ROW_LENGTH][VECTOR_WIDTH]
#define ROW_OF_WEIGHTS(name) float name[WINDOW[COLUMNS]][VECTOR_WIDTH]

index_t image, channel;
uint first_column;  // in cells
float biases[VECTOR_WIDTH];

void load_weights(uint depth, uint row, out ROW_OF_WEIGHTS(weights)) {
  const index_t line = channel * args.weight_strides[0] + depth * args.weight_strides[2] +
                       row * args.weight_strides[3];
  UNROLLED(column, WINDOW[COLUMNS]) {
    const index_t tap = line + column * args.weight_strides[4];
#if WEIGHT_IS_VECTORIZED
    load_vector(weight, tap, weights[column]);
#else
    UNROLLED(lane, VECTOR_WIDTH)
      weights[column][lane] = load(weight, tap + lane * args.weight_strides[0]);
#endif
  }
}

void start_row(out ROW_OF_SUMS(sums)) {
  UNROLLED(x, ROW_LENGTH) sums[x] = biases;
}

void add_row(float values[ROW_SPAN][VECTOR_WIDTH], ROW_OF_WEIGHTS(weights),
             inout ROW_OF_SUMS(sums)) {
  UNROLLED(column, WINDOW[COLUMNS]) {
    UNROLLED(cell, STRIP_COLUMNS) {
      const uint from = cell * CELL_STEP[COLUMNS] + TAP_INPUT(COLUMNS, column);
      const uint to = cell * CELL[COLUMNS] + TAP_OUTPUT(COLUMNS, column);
      UNROLLED(lane, VECTOR_WIDTH) sums[to][lane] += values[from][lane] * weights[column][lane];
    }
  }
}

// A vector is either of channels, or of columns. Without the branch, fused epilogues can overlap.
void store_row(uint depth, uint row, ROW_OF_SUMS(sums)) {
  const index_t line = image * args.dst_strides[0] + channel * args.dst_strides[1] +
                       depth * args.dst_strides[2] + row * args.dst_strides[3];
  UNROLLED(piece, ROW_LENGTH / ROW_VECTOR_WIDTH) {
    float values[ROW_VECTOR_WIDTH * VECTOR_WIDTH];
    UNROLLED(i, ROW_VECTOR_WIDTH * VECTOR_WIDTH)
      values[i] = sums[piece * ROW_VECTOR_WIDTH + i / VECTOR_WIDTH][i % VECTOR_WIDTH];
    const uint column = first_column * CELL[COLUMNS] + piece * ROW_VECTOR_WIDTH;
    if (HAS_PARTIAL_STRIP == 0 || column < uint(args.out_sizes[COLUMNS]))
      store_vector(dst, line + column * args.dst_strides[4], values);
  }
}

#if SLIDES
ROW_OF_WEIGHTS(window[WINDOW[ROWS]]);
ROW_OF_SUMS(open_cells[OPEN_CELLS][CELL[ROWS]]);  // by age

void age_cells() {
  UNROLLED(i, OPEN_CELLS - 1) open_cells[OPEN_CELLS - 1 - i] = open_cells[OPEN_CELLS - 2 - i];
  UNROLLED(row, CELL[ROWS]) start_row(open_cells[0][row]);
}

void compute_strip(uint strip) {
  const uint first_cell = strip * args.strip_rows;
  const uint end_row = min((first_cell + args.strip_rows) * CELL[ROWS], uint(args.out_sizes[ROWS]));
  const uint steps = (end_row + CELL[ROWS] - 1) / CELL[ROWS] - first_cell + OPEN_CELLS - 1;
  first_input = first_input_of(uvec3(0, first_cell, first_column));
  fetch_step(0);
  UNROLLED(row, WINDOW[ROWS]) load_weights(0, row, window[row]);
  UNROLLED(age, OPEN_CELLS) {
    UNROLLED(row, CELL[ROWS]) start_row(open_cells[age][row]);
  }
  [[dont_unroll]] for (uint step = 0; step < steps; ++step) {
    if (take_step(step)) {
      // The oldest cell goes first, so each cell's first FMA can also move it to its new registers.
      age_cells();
      UNROLLED(i, WINDOW[ROWS]) {
        const uint row = IS_TRANSPOSED != 0 ? i : WINDOW[ROWS] - 1 - i;
        add_row(step_values[ROW_OF_TAP(row)], window[row],
                open_cells[AGE_OF_TAP(row)][TAP_OUTPUT(ROWS, row)]);
      }
    } else {
      age_cells();
    }
    if (step < OPEN_CELLS - 1) continue;
    UNROLLED(i, CELL[ROWS]) {
      const uint row = (first_cell + step - (OPEN_CELLS - 1)) * CELL[ROWS] + i;
      if (row < end_row) store_row(0, row, open_cells[OPEN_CELLS - 1][i]);
    }
  }
}
#else
void compute_row(uint depth, uint row) {
  first_input = first_input_of(uvec3(depth / CELL[DEPTH], row / CELL[ROWS], first_column));
  ROW_OF_SUMS(sums);
  start_row(sums);
  [[dont_unroll]] for (uint line = 0; line < WINDOW[DEPTH] * WINDOW[ROWS]; ++line) {
    const uvec2 tap = uvec2(line / WINDOW[ROWS], line % WINDOW[ROWS]);
    const ivec2 at = first_input.xy + ivec2(TAP_INPUT(DEPTH, tap.x), TAP_INPUT(ROWS, tap.y));
    if (TAP_OUTPUT(DEPTH, tap.x) != depth % CELL[DEPTH] ||
        TAP_OUTPUT(ROWS, tap.y) != row % CELL[ROWS] || !has_input(DEPTH, at.x) ||
        !has_input(ROWS, at.y)) {
      continue;
    }
    uvec4 words[ROW_SPAN];
    float values[ROW_SPAN][VECTOR_WIDTH];
    ROW_OF_WEIGHTS(weights);
    fetch_row(at.x, TAP_INPUT(ROWS, tap.y), words);
    load_weights(tap.x, tap.y, weights);
    decode_row(true, words, values);
    add_row(values, weights, sums);
  }
  store_row(depth, row, sums);
}
#endif

void main() {
  if (thread_index() >= args.strips) return;
  image = thread_index();
  if (CHANNELS_ARE_INNERMOST != 0)
    channel = take_remainder(image, args.channel_vectors) * VECTOR_WIDTH;
  first_column = uint(take_remainder(image, args.strips_across)) * STRIP_COLUMNS;
  const uint down = uint(take_remainder(image, args.strips_down));
  const uint depth = SLIDES != 0 ? 0 : uint(take_remainder(image, args.depth));
  if (CHANNELS_ARE_INNERMOST == 0)
    channel = take_remainder(image, args.channel_vectors) * VECTOR_WIDTH;
  first_offset = image * args.src_strides[0] + channel * args.src_strides[1];

  UNROLLED(lane, VECTOR_WIDTH) {
#ifdef bias_DTYPE
    biases[lane] = load(bias, (channel + lane) * args.bias_stride);
#else
    biases[lane] = 0;
#endif
  }
#if SLIDES
  compute_strip(down);
#else
  compute_row(depth, down);
#endif
}
