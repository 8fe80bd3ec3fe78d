// Shared by grid_sample's forward and backward shaders: maps a thread to a grid point, and finds
// that point's interpolation taps. A workgroup takes a compact tile of points, whose taps share
// cache lines, and a slice of the channels, which are grouped in vectors of VECTOR_WIDTH.
#include "ops/core/loop_nest.glsl"
#include "ops/image/grid_sample/geometry.glsl"

// Arrays of sizes and strides list the AXES spatial dimensions, x first, and then these two.
const uint BATCH = AXES;
const uint CHANNEL = AXES + 1;  // for the grid, the dimension of (x, y, z)

// Where a point's taps would not fit in registers, each of several PASSES takes a row along x.
const uint TAPS_AT_ONCE = TAPS * TAPS * (AXES == 3 ? TAPS : 1) / PASSES;
#if PASSES == 1
#define FOR_EACH_PASS(pass) const uint pass = 0;
#else
#define FOR_EACH_PASS(pass) [[dont_unroll]] for (uint pass = 0; pass < PASSES; ++pass)
#endif

struct Tap {
  index_t offset;
  T weight;
  T derivatives[AXES];  // of the weight, with respect to each of the point's coordinates
  uint mask;  // clears what is loaded for a tap outside the input: a weight of 0 would let NaN in
};

void find_footprints(index_t point[AXES + 1], out Footprint footprints[AXES]) {
  LOCATE(grid_offset, point, args.grid_strides);
  UNROLLED(axis, AXES) {
    const T coordinate = load(grid, grid_offset + axis * args.grid_strides[CHANNEL]);
    footprints[axis] = footprint_of(coordinate, args.src_sizes[axis], args.align_corners != 0);
  }
}

// Selects, since an array with a variable index may be kept in scratch memory.
void move_to_front(inout Footprint footprint, uint chosen) {
  UNROLLED(tap, TAPS) {
    if (tap != chosen) continue;
    footprint.pixels[0] = footprint.pixels[tap];
    footprint.is_inside[0] = footprint.is_inside[tap];
    footprint.weights[0] = footprint.weights[tap];
    footprint.derivatives[0] = footprint.derivatives[tap];
  }
}

void find_taps(index_t batch, Footprint footprints[AXES], uint pass, out Tap taps[TAPS_AT_ONCE]) {
#if PASSES > 1
  move_to_front(footprints[1], pass % TAPS);
  move_to_front(footprints[2], pass / TAPS);
#endif
  UNROLLED(i, TAPS_AT_ONCE) {
    Tap tap;
    tap.offset = batch * args.src_strides[BATCH];
    tap.weight = 1;
    UNROLLED(axis, AXES) tap.derivatives[axis] = 1;
    tap.mask = ~0u;
    uint digits = i;
    UNROLLED(axis, AXES) {
      const uint along = digits % TAPS;
      digits /= TAPS;
      tap.offset += index_t(footprints[axis].pixels[along]) * args.src_strides[axis];
      tap.weight *= footprints[axis].weights[along];
      UNROLLED(other, AXES) {
        tap.derivatives[other] *=
            other == axis ? footprints[axis].derivatives[along] : footprints[axis].weights[along];
      }
      tap.mask &= footprints[axis].is_inside[along] ? ~0u : 0u;
    }
    taps[i] = tap;
  }
}

// Finds this thread's grid point, and returns whether it is within the grid. The thread handles the
// channel vectors from `first` up to `end`.
bool find_point(out index_t point[AXES + 1], out index_t first, out index_t end) {
  UNRAVEL(tile, group_index(), args.tiles);
  uint in_tile = gl_LocalInvocationID.x;
  bool exists = true;
  UNROLLED(dim, AXES + 1) {
    const int bits = args.tile_bits[dim];
    point[dim] = (tile[dim] << bits) + bitfieldExtract(in_tile, 0, bits);
    in_tile >>= bits;
    exists = exists && point[dim] < args.points[dim];
  }
  first = tile[CHANNEL] * args.vectors_in_slice;
  end = min(first + args.vectors_in_slice, args.channel_vectors);
  return exists;
}
