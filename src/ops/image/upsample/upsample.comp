// The forward pass of nearest, linear and cubic resizing. A thread computes a tile that is
// TILE_WIDTH elements (its lanes) wide and a strip of rows high, and finds the taps along x once.
// Going down the strip, it keeps a sliding window of input rows in registers, already interpolated
// along x and z, so that each input row is loaded once.
//
// If CHANNELS_LAST, a row holds all the channels. With STORES_VECTORS, a thread's lanes are
// contiguous. Otherwise they are strided across the row, so that neighbouring threads' accesses
// coalesce.
#include "ops/core/loop_nest.glsl"
#include "ops/image/upsample/geometry.glsl"

const uint X = 0, Y = 1, Z = 2, CHANNEL = 3, BATCH = 4;
const uint TAPS[3] = {AXIS_TAPS};

// A source is one load from an input row, of SOURCE_LENGTH elements. SOURCE_OF says which source
// feeds a given tap of a given lane.
#if LOADS_VECTORS  // The lanes are channels of one pixel.
#define SOURCE_OF(lane, tap) (tap)
#elif FACTOR > 1  // Each input pixel becomes FACTOR lanes, so lanes share their sources.
#define SOURCE_OF(lane, tap) (((lane) + (TAPS[X] > 1 ? FACTOR / 2 : 0)) / FACTOR + (tap))
#else
#define SOURCE_OF(lane, tap) ((lane) * TAPS[X] + (tap))
#endif
const uint SOURCES = SOURCE_OF(TILE_WIDTH - 1, TAPS[X] - 1) + 1;
const uint SOURCE_LENGTH = LOADS_VECTORS != 0 ? TILE_WIDTH : 1;

// A row so far before the image that no cached row counts as reusable.
const int NO_ROW = -8;

// These are the same in every row of the strip. Offsets leave out Y, and the sources' also Z.
index_t source_offsets[SOURCES];
T4 lane_weights[TILE_WIDTH];
index_t lane_offsets[TILE_WIDTH];
bool lane_exists[TILE_WIDTH];

Axis axis(uint which) {
  const T scale = which == X ? args.scale_x : which == Y ? args.scale_y : args.scale_z;
  return Axis(TAPS[which], args.src_sizes[which], scale, args.centre);
}

// An earlier lane with the same weights, or else `lane` itself. The first FACTOR lanes are not
// reused, because they may be at the edge.
uint first_lane_like(uint lane) {
  if (LOADS_VECTORS != 0) return 0;
  return FACTOR > 1 && lane >= FACTOR ? FACTOR + lane % FACTOR : lane;
}

void set_up_lanes(index_t thread_in_row, index_t channel, index_t batch) {
  UNROLLED(lane, TILE_WIDTH) {
    if (first_lane_like(lane) != lane) {
      lane_weights[lane] = lane_weights[first_lane_like(lane)];
      continue;
    }
    index_t x = STORES_VECTORS != 0 ? thread_in_row * TILE_WIDTH + lane
                                    : thread_in_row + lane * args.loops[X].value;
    lane_exists[lane] = x < args.row_length;
#if CHANNELS_LAST
    channel = take_remainder(x, args.channels);
#endif
    lane_offsets[lane] = batch * args.dst_strides[BATCH] + channel * args.dst_strides[CHANNEL] +
                         x * args.dst_strides[X];

    const Footprint footprint = footprint_of(axis(X), int(x));
    lane_weights[lane] = footprint.weights;
    if (FACTOR > 1 && lane > 0) continue;
    const index_t plane = batch * args.src_strides[BATCH] + channel * args.src_strides[CHANNEL];
    UNROLLED(tap, FACTOR > 1 ? SOURCES : TAPS[X]) {
      source_offsets[SOURCE_OF(lane, tap)] =
          plane + pixel_of(axis(X), footprint.first + int(tap)) * args.src_strides[X];
    }
  }
}

void load_row(int y, Footprint along_z, out VALUE(src) row[TILE_WIDTH]) {
  VALUE(src) sources[SOURCES][SOURCE_LENGTH];
  UNROLLED(tap, TAPS[Z]) {
    const index_t start = pixel_of(axis(Z), along_z.first + int(tap)) * args.src_strides[Z] +
                          pixel_of(axis(Y), y) * args.src_strides[Y];
    UNROLLED(source, SOURCES) {
      VALUE(src) loaded[SOURCE_LENGTH];
      load_vector(src, start + source_offsets[source], loaded);
      UNROLLED(i, SOURCE_LENGTH) {
        add_tap(sources[source][i], tap, TAPS[Z], along_z.weights[tap], loaded[i]);
      }
    }
  }
  UNROLLED(lane, TILE_WIDTH) {
    UNROLLED(tap, TAPS[X]) {
      add_tap(row[lane], tap, TAPS[X], lane_weights[lane][tap],
              sources[SOURCE_OF(lane, tap)][lane % SOURCE_LENGTH]);
    }
  }
}

void store_row(index_t start, VALUE(src) row[TILE_WIDTH]) {
#if STORES_VECTORS
  store_vector(dst, start + lane_offsets[0], row);
#else
  UNROLLED(lane, TILE_WIDTH) {
    if (lane_exists[lane]) store(dst, start + lane_offsets[lane], row[lane]);
  }
#endif
}

void main() {
  UNRAVEL(coords, thread_index(), args.loops);
  if (coords[BATCH] >= args.loops[BATCH].value) return;
  set_up_lanes(coords[X], coords[CHANNEL], coords[BATCH]);
  const Footprint along_z = footprint_of(axis(Z), int(coords[Z]));
  const int top = int(coords[Y]) * args.strip_rows;
  const int bottom = top + min(args.strip_rows, args.dst_height - top);

  VALUE(src) cached_rows[TAPS[Y]][TILE_WIDTH];
  int first_cached = NO_ROW;
  [[dont_unroll]] for (int y = top; y < bottom; ++y) {
    const Footprint along_y = footprint_of(axis(Y), y);
    const uint missing = min(uint(along_y.first - first_cached), TAPS[Y]);
    [[dont_unroll]] for (uint tap = TAPS[Y] - missing; tap < TAPS[Y]; ++tap) {
      UNROLLED(i, TAPS[Y] - 1) cached_rows[i] = cached_rows[i + 1];
      load_row(along_y.first + int(tap), along_z, cached_rows[TAPS[Y] - 1]);
    }
    first_cached = along_y.first;

    VALUE(src) row[TILE_WIDTH];
    UNROLLED(lane, TILE_WIDTH) {
      UNROLLED(tap, TAPS[Y])
        add_tap(row[lane], tap, TAPS[Y], along_y.weights[tap], cached_rows[tap][lane]);
    }
    store_row(coords[Z] * args.dst_strides[Z] + index_t(y) * args.dst_strides[Y], row);
  }
}
