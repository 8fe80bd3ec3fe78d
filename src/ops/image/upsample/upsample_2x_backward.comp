// The gradient of doubling the width and height, and perhaps the depth, whose weights are the same
// for every pixel. A thread makes LANES elements in each of ROWS rows. It loads each row of the
// output's gradient under them once, in whole runs. The lanes are channels of one pixel if those
// are INTERLEAVED, and otherwise neighbours along x.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, Z = 2, CHANNEL = 3, BATCH = 4;

// A pixel gathers from its own two outputs and, if they are blended, from one more on each side.
const uint HALO = BLENDS;
const uint TAPS = 2 + 2 * HALO;

T weight_of(uint tap) { return BLENDS == 0 ? 1 : tap == 0 || tap == TAPS - 1 ? 0.25 : 0.75; }

// An output at the edge gives its pixel what would have gone to the one beyond.
index_t offset_of(uint axis, index_t pixel, uint tap) {
  const index_t source = min(max(2 * pixel + tap, HALO) - HALO, 2 * args.dst_sizes[axis] - 1);
  return source * args.src_strides[axis];
}

void load_row(index_t start, index_t x, out T row[LANES]) {
#if INTERLEAVED
  T pixels[TAPS][LANES];
  UNROLLED(tap, TAPS) load_vector(src, start + offset_of(X, x, tap), pixels[tap]);
#define SOURCE(lane, tap) pixels[tap][lane]
#else
  T run[2 * LANES], line[2 * LANES + 2 * HALO];
  load_vector(src, start + 2 * x, run);
  UNROLLED(i, run.length()) line[HALO + i] = run[i];
#if BLENDS
  line[0] = load(src, start + offset_of(X, x, 0));
  line[line.length() - 1] = load(src, start + offset_of(X, x, line.length() - 1));
#endif
#define SOURCE(lane, tap) line[2 * (lane) + (tap)]
#endif
  UNROLLED(lane, LANES) {
    row[lane] = weight_of(0) * SOURCE(lane, 0);
    UNROLLED(tap, TAPS - 1) row[lane] += weight_of(tap + 1) * SOURCE(lane, tap + 1);
  }
}

void add_layer(index_t start, index_t place[5], T weight, inout T sums[ROWS][LANES]) {
  UNROLLED(line, 2 * ROWS + 2 * HALO) {
    T blended[LANES];
    load_row(start + offset_of(Y, place[Y], line), place[X], blended);
    UNROLLED(row, ROWS) {
      const uint tap = line - 2 * row;
      if (tap < TAPS)
        UNROLLED(lane, LANES) sums[row][lane] += weight * weight_of(tap) * blended[lane];
    }
  }
}

void main() {
  UNRAVEL(counters, thread_index(), args.loops);
  if (counters[BATCH] >= args.loops[BATCH].value) return;
  index_t place[5] = counters;
  if (INTERLEAVED != 0)
    UNROLLED(dim, BATCH) place[dim] = counters[(dim + 1) % BATCH];
  place[INTERLEAVED != 0 ? CHANNEL : X] *= LANES;
  place[Y] *= ROWS;

  T sums[ROWS][LANES];
  UNROLLED(row, ROWS)
    UNROLLED(lane, LANES) sums[row][lane] = 0;
  const index_t start =
      place[BATCH] * args.src_strides[BATCH] + place[CHANNEL] * args.src_strides[CHANNEL];
#if DOUBLES_DEPTH
  [[dont_unroll]] for (uint tap = 0; tap < TAPS; ++tap)
    add_layer(start + offset_of(Z, place[Z], tap), place, weight_of(tap), sums);
#else
  add_layer(start + place[Z] * args.src_strides[Z], place, 1, sums);
#endif

  LOCATE(offset, place, args.dst_strides);
  UNROLLED(row, ROWS) {
    if (place[Y] + row >= args.dst_sizes[Y]) continue;
    store_vector(dst, offset + row * args.dst_strides[Y], sums[row]);
  }
}
