// Direct convolution: fprop, or dgrad if IS_TRANSPOSED. A workgroup computes a tile of cells for
// TILE_FILTERS filters, and stages TILE_CHANNELS channels and one depth of the window at a time.
// A thread has THREAD_FILTERS filters of THREAD_CELLS cells, one above the other, so the taps of a
// window's column share their inputs, and adjacent threads read adjacent ones.
// The weights are float32, as [group, depth, channel, column, row, filter].
#include "ops/convolution/few_channels/input_tile.glsl"

const uint THREAD_QUADS = (THREAD_FILTERS + 3) / 4;
const uint TILE_QUADS = FILTER_THREADS * THREAD_QUADS;
const uint TILE_FILTERS = FILTER_THREADS * THREAD_FILTERS;
const uint PLANE_TAPS = WINDOW[ROWS] * WINDOW[COLUMNS];
const uint WEIGHT_QUADS = TILE_CHANNELS * PLANE_TAPS * TILE_QUADS;
const uint WEIGHT_SLOTS = (WEIGHT_QUADS + THREADS - 1) / THREADS;
const uint THREAD_ROWS = THREAD_CELLS * CELL[ROWS];

shared vec4 weights[WEIGHT_QUADS];

vec4 fetched_weights[WEIGHT_SLOTS];
float accumulators[THREAD_ROWS][CELL[COLUMNS]][THREAD_FILTERS];

// The thread's place in the tile.
uint own_filters, own_plane, own_row, own_column;

void place_thread() {
  const uint thread = gl_LocalInvocationID.x;
  const uint CELL_THREADS = THREADS / FILTER_THREADS;
  const uint cell = STORE_WIDTH > 1 ? thread / FILTER_THREADS : thread % CELL_THREADS;
  own_filters = STORE_WIDTH > 1 ? thread % FILTER_THREADS : thread / CELL_THREADS;
  own_column = cell % TILE_COLUMNS;
  own_plane = cell / TILE_COLUMNS % TILE_PLANES;
  own_row = cell / (TILE_COLUMNS * TILE_PLANES) * THREAD_CELLS;
}

// `slab` numbers the group and the window's depth.
void fetch_weights(index_t slab, index_t first_channel, index_t filter_tile) {
  const index_t first = (slab * args.src_channels + first_channel) * PLANE_TAPS;
  const index_t last = (slab + 1) * args.src_channels * PLANE_TAPS - 1;
  UNROLLED(slot, WEIGHT_SLOTS) {
    const uint quad = slot * THREADS + gl_LocalInvocationID.x;
    const index_t tap = min(first + quad / TILE_QUADS, last);
    const index_t tile = tap * args.filter_tiles.value + filter_tile;
    fetched_weights[slot] =
        uintBitsToFloat(load_words(weight, (tile * TILE_QUADS + quad % TILE_QUADS) * 4, 4));
  }
}

void stage_weights() {
  UNROLLED(slot, WEIGHT_SLOTS) {
    const uint quad = slot * THREADS + gl_LocalInvocationID.x;
    if (quad < WEIGHT_QUADS) weights[quad] = fetched_weights[slot];
  }
}

void add_window_column(uint channel, uint column) {
  const uint first_input = channel * CHANNEL_PITCH + own_plane * src_PLANE_PITCH +
                           own_row * CELL_STEP[ROWS] * src_ROW_PITCH +
                           own_column * CELL_STEP[COLUMNS] + TAP_INPUT(COLUMNS, column);
  const uint first_quad =
      (channel * PLANE_TAPS + column * WINDOW[ROWS]) * TILE_QUADS + own_filters * THREAD_QUADS;
  float values[SPAN(ROWS, THREAD_CELLS)];
  UNROLLED(i, SPAN(ROWS, THREAD_CELLS)) values[i] = inputs[first_input + i * src_ROW_PITCH];
  UNROLLED(row, WINDOW[ROWS]) {
    vec4 quads[THREAD_QUADS];
    UNROLLED(i, THREAD_QUADS) quads[i] = weights[first_quad + row * TILE_QUADS + i];
    UNROLLED(cell, THREAD_CELLS) {
      const float value = values[cell * CELL_STEP[ROWS] + TAP_INPUT(ROWS, row)];
      const uint y = cell * CELL[ROWS] + TAP_OUTPUT(ROWS, row);
      const uint x = CELL[COLUMNS] == 1 ? 0 : TAP_OUTPUT(COLUMNS, column);
      UNROLLED(i, THREAD_FILTERS) accumulators[y][x][i] += value * quads[i / 4][i % 4];
    }
  }
}

void add_tile(uint channels) {
  [[dont_unroll]] for (uint channel = 0; channel < channels; ++channel) {
#if UNROLLS_COLUMNS
    UNROLLED(column, WINDOW[COLUMNS]) add_window_column(channel, column);
#else
    [[dont_unroll]] for (uint column = 0; column < WINDOW[COLUMNS]; ++column)
      add_window_column(channel, column);
#endif
  }
}

void start_accumulators(index_t group, index_t first_filter) {
  UNROLLED(i, THREAD_FILTERS) {
#ifdef bias_DTYPE
    const index_t number = group * args.filters + min(first_filter + i, args.filters - 1);
    const float start = load(bias, number * args.bias_stride);
#else
    const float start = 0;
#endif
    UNROLLED(y, THREAD_ROWS) {
      UNROLLED(x, CELL[COLUMNS]) accumulators[y][x][i] = start;
    }
  }
}

// Stores the first row of accumulators, and moves the others up. The loop over the rows can then
// stay rolled, with one copy of a fused epilogue.
void store_row(index_t target, uint first_column, index_t first_filter) {
  UNROLLED(x, CELL[COLUMNS]) {
    UNROLLED(piece, THREAD_FILTERS / STORE_WIDTH) {
      float values[STORE_WIDTH];
      UNROLLED(i, STORE_WIDTH) values[i] = accumulators[0][x][piece * STORE_WIDTH + i];
      const uint number = piece * STORE_WIDTH;
      if (first_column + x < uint(args.dst_sizes[COLUMNS]) && first_filter + number < args.filters)
        store_vector(dst, target + x * args.dst_strides[4] + number * args.dst_strides[1], values);
    }
  }
  UNROLLED(y, THREAD_ROWS - 1) accumulators[y] = accumulators[y + 1];
}

void store_outputs(Corner corner, uint depth_phase, index_t group, index_t first_filter) {
  index_t image = corner.plane + own_plane;
  if (image >= args.planes) return;
  const uvec3 at =
      uvec3(take_depth(image), corner.row + own_row, corner.column + own_column) * CELL +
      uvec3(depth_phase, 0, 0);
  if (at.x >= uint(args.dst_sizes[DEPTH])) return;
  const index_t target = image * args.dst_strides[0] +
                         (group * args.filters + first_filter) * args.dst_strides[1] +
                         at.x * args.dst_strides[2] + at.z * args.dst_strides[4];
  const uint end = min(at.y + THREAD_ROWS, uint(args.dst_sizes[ROWS]));
  [[dont_unroll]] for (uint row = at.y; row < end; ++row)
    store_row(target + row * args.dst_strides[3], at.z, first_filter);
}

void main() {
  place_thread();
  index_t tile = group_index();
  const index_t filter_tile = take_remainder(tile, args.filter_tiles);
  const index_t group = take_remainder(tile, args.groups);
  const uint depth_phase = uint(tile % CELL[DEPTH]);
  const Corner corner = corner_of(tile / CELL[DEPTH]);
  const index_t first_filter = filter_tile * TILE_FILTERS + own_filters * THREAD_FILTERS;
  start_accumulators(group, first_filter);

  const ivec3 first = first_input_of(uvec3(0, corner.row, corner.column));
  [[dont_unroll]] for (uint tap = 0; tap < WINDOW[DEPTH]; ++tap) {
    if (TAP_OUTPUT(DEPTH, tap) != depth_phase) continue;
    src_locate(corner.plane, first + ivec3(TAP_INPUT(DEPTH, tap), 0, 0), CELL_STEP[DEPTH]);
    [[dont_unroll]] for (index_t channel = 0; channel < args.src_channels;
                         channel += TILE_CHANNELS) {
      src_fetch(group, channel);
      fetch_weights(group * WINDOW[DEPTH] + tap, channel, filter_tile);
      barrier();
      stage_inputs();
      stage_weights();
      barrier();
      add_tile(uint(min(args.src_channels - channel, index_t(TILE_CHANNELS))));
    }
  }
  store_outputs(corner, depth_phase, group, first_filter);
}
