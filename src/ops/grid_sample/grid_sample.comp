// A workgroup takes a brick of grid points, whose taps share cache lines, and a slice of the
// channels. A thread works out one point's taps, then goes through the slice RUN channels at a
// time.
#include "ops/core/indexing.glsl"
#include "ops/grid_sample/geometry.glsl"

// Arrays of arguments list the AXES spatial dimensions, x first, and then these.
const uint BATCH = AXES;
const uint CHANNEL = AXES + 1;  // in the grid, its coordinates

const uint ALL_TAPS = TAPS * TAPS * (AXES == 3 ? TAPS : 1);

struct Tap {
  index_t offset;
  T weight;
  uint mask;  // clears what is loaded for a tap outside the input: a weight of 0 would let NaN in
};

void find_taps(index_t point[AXES + 1], out Tap taps[ALL_TAPS]) {
  LOCATE(grid_offset, point, args.grid_strides);
  Footprint footprints[AXES];
  UNROLLED(axis, AXES) {
    const T coordinate = load(grid, grid_offset + axis * args.grid_strides[CHANNEL]);
    footprints[axis] = footprint_of(coordinate, args.src_sizes[axis], args.align_corners != 0);
  }
  UNROLLED(i, ALL_TAPS) {
    Tap tap = Tap(point[BATCH] * args.src_strides[BATCH], 1, ~0u);
    uint digits = i;
    UNROLLED(axis, AXES) {
      const uint along = digits % TAPS;
      digits /= TAPS;
      tap.offset += index_t(footprints[axis].pixels[along]) * args.src_strides[axis];
      tap.weight *= footprints[axis].weights[along];
      tap.mask &= footprints[axis].is_inside[along] ? ~0u : 0u;
    }
    taps[i] = tap;
  }
}

void sample_run(Tap taps[ALL_TAPS], index_t run, index_t dst_offset) {
  uvec4 words[ALL_TAPS];
  UNROLLED(i, ALL_TAPS) {
    words[i] = load_words(src, run * args.src_strides[CHANNEL] + taps[i].offset, RUN);
  }
  UNROLLED(lane, RUN) {
    T sum;
    UNROLLED(i, ALL_TAPS) {
      add_tap(sum, i, ALL_TAPS, taps[i].weight, decode_lane(src, words[i] & taps[i].mask, lane));
    }
    store(dst, dst_offset + (run * RUN + lane) * args.dst_strides[CHANNEL], sum);
  }
}

void main() {
  UNRAVEL(brick, group_index(), args.bricks);
  index_t point[AXES + 1];
  uint in_brick = gl_LocalInvocationID.x;
  bool exists = true;
  UNROLLED(dim, AXES + 1) {
    const int bits = args.brick_bits[dim];
    point[dim] = (brick[dim] << bits) + bitfieldExtract(in_brick, 0, bits);
    in_brick >>= bits;
    exists = exists && point[dim] < args.points[dim];
  }
  if (!exists) return;

  Tap taps[ALL_TAPS];
  find_taps(point, taps);
  LOCATE(dst_offset, point, args.dst_strides);
  const index_t first = brick[CHANNEL] * args.runs_in_slice;
  const index_t end = min(first + args.runs_in_slice, args.runs);
  [[dont_unroll]] for (index_t run = first; run < end; ++run)
    sample_run(taps, run, dst_offset);
}
