// The backward pass of 2x nearest or linear upsampling, whose weights are the same for every pixel.
// Width and height are doubled, and optionally depth. A thread computes VECTOR_WIDTH elements of
// grad_in in each of ROWS rows, and loads each row of grad_out under them once, in vectors. A
// vector holds channels of one pixel if CHANNELS_LAST, and otherwise neighbours along x.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, Z = 2, CHANNEL = 3, BATCH = 4;

// Along each axis, a pixel gathers from its own two outputs. Linear interpolation adds a halo of
// one more on each side.
const uint HALO = IS_LINEAR;
const uint TAPS = 2 + 2 * HALO;

T weight_of(uint tap) { return IS_LINEAR == 0 ? 1 : tap == 0 || tap == TAPS - 1 ? 0.25 : 0.75; }

// Taps are clamped, because an output at the edge gives its pixel the weight of the one beyond.
index_t offset_of(uint axis, index_t pixel, uint tap) {
  const index_t source = min(max(2 * pixel + tap, HALO) - HALO, 2 * args.dst_sizes[axis] - 1);
  return source * args.src_strides[axis];
}

void load_row(index_t start, index_t x, out T row[VECTOR_WIDTH]) {
#if CHANNELS_LAST
  T pixels[TAPS][VECTOR_WIDTH];
  UNROLLED(tap, TAPS) load_vector(src, start + offset_of(X, x, tap), pixels[tap]);
#define SOURCE(lane, tap) pixels[tap][lane]
#else
  T loaded[2 * VECTOR_WIDTH], line[2 * VECTOR_WIDTH + 2 * HALO];
  load_vector(src, start + 2 * x, loaded);
  UNROLLED(i, loaded.length()) line[HALO + i] = loaded[i];
#if IS_LINEAR
  line[0] = load(src, start + offset_of(X, x, 0));
  line[line.length() - 1] = load(src, start + offset_of(X, x, line.length() - 1));
#endif
#define SOURCE(lane, tap) line[2 * (lane) + (tap)]
#endif
  UNROLLED(lane, VECTOR_WIDTH) {
    row[lane] = weight_of(0) * SOURCE(lane, 0);
    UNROLLED(tap, TAPS - 1) row[lane] += weight_of(tap + 1) * SOURCE(lane, tap + 1);
  }
}

void add_slice(index_t start, index_t coords[5], T weight,
               inout T accumulators[ROWS][VECTOR_WIDTH]) {
  UNROLLED(line, 2 * ROWS + 2 * HALO) {
    T row_sums[VECTOR_WIDTH];
    load_row(start + offset_of(Y, coords[Y], line), coords[X], row_sums);
    UNROLLED(row, ROWS) {
      const uint tap = line - 2 * row;
      if (tap < TAPS)
        UNROLLED(lane, VECTOR_WIDTH)
          accumulators[row][lane] += weight * weight_of(tap) * row_sums[lane];
    }
  }
}

void main() {
  UNRAVEL(counters, thread_index(), args.loops);
  if (counters[BATCH] >= args.loops[BATCH].value) return;
  index_t coords[5] = counters;
  if (CHANNELS_LAST != 0)
    UNROLLED(dim, BATCH) coords[dim] = counters[(dim + 1) % BATCH];
  coords[CHANNELS_LAST != 0 ? CHANNEL : X] *= VECTOR_WIDTH;
  coords[Y] *= ROWS;

  T accumulators[ROWS][VECTOR_WIDTH];
  UNROLLED(row, ROWS)
    UNROLLED(lane, VECTOR_WIDTH) accumulators[row][lane] = 0;
  const index_t start =
      coords[BATCH] * args.src_strides[BATCH] + coords[CHANNEL] * args.src_strides[CHANNEL];
#if SCALES_DEPTH
  [[dont_unroll]] for (uint tap = 0; tap < TAPS; ++tap)
    add_slice(start + offset_of(Z, coords[Z], tap), coords, weight_of(tap), accumulators);
#else
  add_slice(start + coords[Z] * args.src_strides[Z], coords, 1, accumulators);
#endif

  LOCATE(offset, coords, args.dst_strides);
  UNROLLED(row, ROWS) {
    if (coords[Y] + row >= args.dst_sizes[Y]) continue;
    store_vector(dst, offset + row * args.dst_strides[Y], accumulators[row]);
  }
}
