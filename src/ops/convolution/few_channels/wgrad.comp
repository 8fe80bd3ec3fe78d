// Direct wgrad, with split-K over tiles of pixels. The output has a batch for each group, a row for
// each filter, and a column for each tap and channel. A workgroup takes TILE_CHANNELS channels,
// TILE_FILTERS filters and WINDOW_ROWS rows of the window. Each of its teams has one of the
// channels and THREAD_FILTERS of the filters. A team's threads divide the tile into runs of RUN
// pixels along a row, whose windows share their inputs. Adjacent threads are in adjacent teams.
#include "ops/convolution/few_channels/input_tile.glsl"
#include "ops/gemm/epilogue/epilogue.glsl"

#define IMAGE grad
#include "ops/convolution/few_channels/image_tile.glsl"

const uint ACCUMULATORS = WINDOW_ROWS * WINDOW[COLUMNS] * THREAD_FILTERS;
#include "ops/gemm/kernels/accumulator_reduce.glsl"

const uint TILE_FILTERS = grad_VECTORS * 4;
const uint THREAD_QUADS = THREAD_FILTERS / 4;
const uint TEAMS = TILE_CHANNELS * TILE_FILTERS / THREAD_FILTERS;
const uint RUNS = TILE_PLANES * TILE_ROWS * TILE_COLUMNS / RUN;
const uint ROW_BLOCKS = WINDOW[ROWS] / WINDOW_ROWS;
const uint QUAD_PITCH = grad_PIXELS | 1;  // odd, to avoid bank conflicts

shared vec4 gradients[grad_VECTORS * QUAD_PITCH];

// What the workgroup computes. A block is the taps that it takes together.
index_t group, split, first_channel, first_filter;
uint block;

// A tile past the last has no planes, and reads only the first pixel.
void fetch_tile(index_t tile) {
  const ivec3 first_tap = ivec3(TAP_INPUT(DEPTH, block / ROW_BLOCKS),
                                TAP_INPUT(ROWS, block % ROW_BLOCKS * WINDOW_ROWS), 0);
  const Corner corner = corner_of(tile);
  const uvec3 cell = uvec3(0, corner.row, corner.column);
  src_locate(corner.plane, first_input_of(cell) + first_tap, CELL_STEP[DEPTH]);
  src_fetch(group, first_channel);
  grad_locate(corner.plane, ivec3(cell), 1);
  grad_fetch(group, first_filter);
}

void stage_gradients() {
  UNROLLED(slot, grad_SLOTS) {
    const vec4 quad =
        vec4(grad_value(slot, 0), grad_value(slot, 1), grad_value(slot, 2), grad_value(slot, 3));
    if (grad_has_slot(slot)) gradients[grad_vector() * QUAD_PITCH + grad_pixel(slot)] = quad;
  }
}

#define DEFINE_ADD_PIXELS(function, count)                                                      \
  void function(uint first_input, uint first_quad) {                                            \
    float values[WINDOW_ROWS][SPAN(COLUMNS, count)];                                            \
    UNROLLED(row, WINDOW_ROWS) {                                                                \
      const uint first = first_input + TAP_INPUT(ROWS, row) * src_ROW_PITCH;                    \
      UNROLLED(i, SPAN(COLUMNS, count)) values[row][i] = inputs[first + i];                     \
    }                                                                                           \
    UNROLLED(pixel, count) {                                                                    \
      vec4 quads[THREAD_QUADS];                                                                 \
      UNROLLED(i, THREAD_QUADS) quads[i] = gradients[first_quad + i * QUAD_PITCH + pixel];      \
      UNROLLED(tap, WINDOW_ROWS * WINDOW[COLUMNS]) {                                            \
        const uint at = pixel * CELL_STEP[COLUMNS] + TAP_INPUT(COLUMNS, tap % WINDOW[COLUMNS]); \
        const float value = values[tap / WINDOW[COLUMNS]][at];                                  \
        UNROLLED(i, THREAD_FILTERS)                                                             \
          accumulators[tap * THREAD_FILTERS + i] += value * quads[i / 4][i % 4];                \
      }                                                                                         \
    }                                                                                           \
  }
DEFINE_ADD_PIXELS(add_run, RUN)
DEFINE_ADD_PIXELS(add_pixel, 1)

// Pixels past the edges are skipped, because their zeros would make NaN of an infinite input.
void add_tile(Corner corner, uint team, uint member) {
  [[dont_unroll]] for (uint run = member; run < RUNS; run += THREADS / TEAMS) {
    const uint row = run % TILE_ROWS;
    const uint plane = run / TILE_ROWS % TILE_PLANES;
    const uint column = run / (TILE_ROWS * TILE_PLANES) * RUN;
    const uint first_input = team % TILE_CHANNELS * CHANNEL_PITCH + plane * src_PLANE_PITCH +
                             row * CELL_STEP[ROWS] * src_ROW_PITCH + column * CELL_STEP[COLUMNS];
    const uint first_quad = team / TILE_CHANNELS * THREAD_QUADS * QUAD_PITCH +
                            plane * grad_PLANE_PITCH + row * grad_ROW_PITCH + column;
    const int pixels = corner.row + row < uint(args.grad_sizes[ROWS])
                           ? args.grad_sizes[COLUMNS] - int(corner.column + column)
                           : 0;
    if (pixels >= RUN) {
      add_run(first_input, first_quad);
    } else {
      [[dont_unroll]] for (int pixel = 0; pixel < pixels; ++pixel)
        add_pixel(first_input + pixel * CELL_STEP[COLUMNS], first_quad + pixel);
    }
  }
}

void store_total(uint team, uint number, T total) {
  const index_t channel = first_channel + team % TILE_CHANNELS;
  const index_t row =
      first_filter + team / TILE_CHANNELS * THREAD_FILTERS + number % THREAD_FILTERS;
  const uint tap = block * WINDOW_ROWS * WINDOW[COLUMNS] + number / THREAD_FILTERS;
  if (row < args.m && channel < args.src_channels)
    store_element(group * args.split_k + split, row, tap * args.src_channels + channel, total);
}

void main() {
  block = uint(group_index() % (WINDOW[DEPTH] * ROW_BLOCKS));
  split = group_index() / (WINDOW[DEPTH] * ROW_BLOCKS);
  first_channel = take_remainder(split, args.channel_tiles) * TILE_CHANNELS;
  first_filter = take_remainder(split, args.filter_tiles) * TILE_FILTERS;
  group = take_remainder(split, args.groups);
  const uint team = gl_LocalInvocationID.x % TEAMS;
  const uint member = gl_LocalInvocationID.x / TEAMS;
  UNROLLED(i, ACCUMULATORS) accumulators[i] = 0;

  if (PREFETCHES != 0) fetch_tile(split);
  [[dont_unroll]] for (index_t tile = split; tile < args.tiles; tile += args.split_k) {
    if (PREFETCHES == 0) fetch_tile(tile);
    barrier();
    stage_inputs();
    stage_gradients();
    if (PREFETCHES != 0) fetch_tile(tile + args.split_k);
    barrier();
    add_tile(corner_of(tile), team, member);
  }
  reduce_teams(team, member);
}
