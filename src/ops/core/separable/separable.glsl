// dst = a weighted sum of src, with taps that are found along each axis apart. A thread makes one
// pixel in LANES channels. It takes the taps along x IN_FLIGHT at a time, and goes through all the
// rows with each such batch. The shader that includes this defines the two functions below.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, Z = 2, CHANNEL = 3, BATCH = 4;
const uint IS_MAPPED[3] = {MAPPED_AXES};

struct Span {
  int first;
  int end;
};

struct Tap {
  int source;
  T weight;
};

// The numbers of the taps of dst's coordinate `at`, and the tap with one of those numbers.
Span mapped_span(uint axis, int at);
Tap mapped_tap(uint axis, int at, int number);

#ifndef RESULT_OF
#define RESULT_OF(sum) (sum)
#endif

Span span_of(uint axis, int at) {
  return IS_MAPPED[axis] != 0 ? mapped_span(axis, at) : Span(0, 1);
}

Tap tap_of(uint axis, int at, int number) {
  return IS_MAPPED[axis] != 0 ? mapped_tap(axis, at, number) : Tap(at, T(1));
}

void load_lanes(index_t pixel, index_t channel, out VALUE(src) values[LANES]) {
#if LOADS_RUNS
  load_vector(src, pixel + channel, values);
#else
  UNROLLED(lane, LANES) {
    const index_t clamped = min(channel + lane, args.channels - 1);
    values[lane] = load(src, pixel + clamped * args.src_strides[CHANNEL]);
  }
#endif
}

// Taps from `count` on repeat the one before, and are dropped.
void add_row(index_t row, index_t channel, T weight, Tap taps[IN_FLIGHT], int count,
             inout T sums[LANES]) {
  VALUE(src) values[IN_FLIGHT][LANES];
  UNROLLED(i, IN_FLIGHT) {
    load_lanes(row + index_t(taps[i].source) * args.src_strides[X], channel, values[i]);
  }
  UNROLLED(i, IN_FLIGHT)
    UNROLLED(lane, LANES) {
      const T sum = sums[lane] + weight * taps[i].weight * T(values[i][lane]);
      sums[lane] = i == 0 || int(i) < count ? sum : sums[lane];
    }
}

void store_lanes(index_t place[5], T sums[LANES]) {
  LOCATE(offset, place, args.dst_strides);
  VALUE(dst) results[LANES];
  UNROLLED(lane, LANES) results[lane] = VALUE(dst)(RESULT_OF(sums[lane]));
#if STORES_RUNS
  store_vector(dst, offset, results);
#else
  UNROLLED(lane, LANES) {
    if (place[CHANNEL] + lane >= args.channels) continue;
    store(dst, offset + lane * args.dst_strides[CHANNEL], results[lane]);
  }
#endif
}

void main() {
  UNRAVEL(counters, thread_index(), args.loops);
  if (counters[BATCH] >= args.loops[BATCH].value) return;
  index_t place[5] = counters;
  if (INTERLEAVED != 0)
    UNROLLED(dim, BATCH) place[dim] = counters[(dim + 1) % BATCH];
  place[CHANNEL] *= LANES;
  const ivec3 at = ivec3(place[X], place[Y], place[Z]);
  const Span columns = span_of(X, at.x), rows = span_of(Y, at.y), layers = span_of(Z, at.z);

  T sums[LANES];
  UNROLLED(lane, LANES) sums[lane] = T(0);
  for (int x = columns.first; x < columns.end; x += IN_FLIGHT) {
    Tap taps[IN_FLIGHT];
    UNROLLED(i, IN_FLIGHT) taps[i] = tap_of(X, at.x, min(x + int(i), columns.end - 1));
    for (int z = layers.first; z < layers.end; ++z) {
      const Tap layer = tap_of(Z, at.z, z);
      const index_t plane =
          place[BATCH] * args.src_strides[BATCH] + index_t(layer.source) * args.src_strides[Z];
      for (int y = rows.first; y < rows.end; ++y) {
        const Tap row = tap_of(Y, at.y, y);
        add_row(plane + index_t(row.source) * args.src_strides[Y], place[CHANNEL],
                layer.weight * row.weight, taps, columns.end - x, sums);
      }
    }
  }
  store_lanes(place, sums);
}
