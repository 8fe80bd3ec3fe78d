// Depthwise wgrad, with split-K over the pixels. The output has a row for each filter and a column
// for each tap. A team of threads accumulates TAPS_AT_ONCE taps of VECTOR_WIDTH filters over one
// split. Where a workgroup has several teams, adjacent threads are in adjacent teams.
#include "ops/convolution/depthwise/geometry.glsl"
#include "ops/gemm/epilogue/epilogue.glsl"

const uint ACCUMULATORS = TAPS_AT_ONCE * VECTOR_WIDTH;
#include "ops/gemm/kernels/accumulator_reduce.glsl"

const uint TAP_BLOCKS = TAPS / TAPS_AT_ONCE;

index_t split;
index_t first_filter;
uint first_tap;

void add_pixel(index_t pixel, index_t filters) {
  int position[SPATIAL_DIMS];
  take_position(pixel, position);
  index_t offset = pixel * args.grad_strides[0] + filters * args.grad_strides[1];
  UNROLLED(dim, SPATIAL_DIMS) offset += index_t(position[dim]) * args.grad_strides[2 + dim];
  T grads[VECTOR_WIDTH];
  load_vector(grad, offset, grads);

  const index_t channel = quotient(filters, args.channel_multiplier);
  const index_t plane = pixel * args.src_strides[0] + channel * args.src_strides[1];
  UNROLLED(tap, TAPS_AT_ONCE) {
    int steps[SPATIAL_DIMS];
    unravel_tap(first_tap + tap, steps);
    T values[VECTOR_WIDTH];
    load_tap(plane, position, steps, false, values);
    UNROLLED(lane, VECTOR_WIDTH)
      accumulators[tap * VECTOR_WIDTH + lane] += values[lane] * grads[lane];
  }
}

void store_total(uint team, uint number, T total) {
  const index_t row = first_filter + team * VECTOR_WIDTH + number % VECTOR_WIDTH;
  if (row < args.m) store_element(split, row, first_tap + number / VECTOR_WIDTH, total);
}

void main() {
  const uint team = gl_LocalInvocationID.x % count_teams();
  const uint member = gl_LocalInvocationID.x / count_teams();
  first_tap = uint(group_index() % TAP_BLOCKS) * TAPS_AT_ONCE;
  split = group_index() / TAP_BLOCKS;
  first_filter = take_remainder(split, args.blocks) * count_teams() * VECTOR_WIDTH;
  UNROLLED(i, ACCUMULATORS) accumulators[i] = T(0);

  const index_t filters = first_filter + team * VECTOR_WIDTH;
  const index_t first = split * args.pixels_per_split;
  const index_t end = filters < args.m ? min(first + args.pixels_per_split, args.pixels) : 0;
  for (index_t pixel = first + member; pixel < end; pixel += uint(args.team_size)) {
    add_pixel(pixel, filters);
  }
  reduce_teams(team, member);
}
