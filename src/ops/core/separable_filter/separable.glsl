// The main loop of a separable filter: dst is a weighted sum of src, whose taps and weights are
// found along each axis independently. A thread computes one pixel in CHANNELS_PER_THREAD channels.
// It takes the taps along x TAPS_IN_FLIGHT at a time, and goes through all the rows with each such
// batch. The including shader defines filter_span() and filter_tap(), and may define EPILOGUE.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, Z = 2, CHANNEL = 3, BATCH = 4;
const uint IS_FILTERED[3] = {FILTERED_AXES};

struct Span {
  int first;
  int end;
};

struct Tap {
  int source;
  T weight;
};

// filter_span() gives the range of tap numbers for dst's coordinate `at`. filter_tap() gives the
// source coordinate and the weight of one of them.
Span filter_span(uint axis, int at);
Tap filter_tap(uint axis, int at, int number);

#ifndef EPILOGUE
#define EPILOGUE(sum) (sum)
#endif

Span span_of(uint axis, int at) {
  return IS_FILTERED[axis] != 0 ? filter_span(axis, at) : Span(0, 1);
}

Tap tap_of(uint axis, int at, int number) {
  return IS_FILTERED[axis] != 0 ? filter_tap(axis, at, number) : Tap(at, T(1));
}

void load_channels(index_t pixel, index_t channel, out VALUE(src) values[CHANNELS_PER_THREAD]) {
#if LOADS_VECTORS
  load_vector(src, pixel + channel, values);
#else
  UNROLLED(lane, CHANNELS_PER_THREAD) {
    const index_t clamped = min(channel + lane, args.channels - 1);
    values[lane] = load(src, pixel + clamped * args.src_strides[CHANNEL]);
  }
#endif
}

// Accumulates one row of src. Taps from `count` on repeat the last valid one, so that they are safe
// to load, and are masked.
void add_row(index_t row, index_t channel, T weight, Tap taps[TAPS_IN_FLIGHT], int count,
             inout T accumulators[CHANNELS_PER_THREAD]) {
  VALUE(src) values[TAPS_IN_FLIGHT][CHANNELS_PER_THREAD];
  UNROLLED(i, TAPS_IN_FLIGHT) {
    load_channels(row + index_t(taps[i].source) * args.src_strides[X], channel, values[i]);
  }
  UNROLLED(i, TAPS_IN_FLIGHT)
    UNROLLED(lane, CHANNELS_PER_THREAD) {
      const T sum = accumulators[lane] + weight * taps[i].weight * T(values[i][lane]);
      accumulators[lane] = i == 0 || int(i) < count ? sum : accumulators[lane];
    }
}

void store_channels(index_t coords[5], T accumulators[CHANNELS_PER_THREAD]) {
  LOCATE(offset, coords, args.dst_strides);
  VALUE(dst) results[CHANNELS_PER_THREAD];
  UNROLLED(lane, CHANNELS_PER_THREAD) results[lane] = VALUE(dst)(EPILOGUE(accumulators[lane]));
#if STORES_VECTORS
  store_vector(dst, offset, results);
#else
  UNROLLED(lane, CHANNELS_PER_THREAD) {
    if (coords[CHANNEL] + lane >= args.channels) continue;
    store(dst, offset + lane * args.dst_strides[CHANNEL], results[lane]);
  }
#endif
}

void main() {
  UNRAVEL(counters, thread_index(), args.loops);
  if (counters[BATCH] >= args.loops[BATCH].value) return;
  index_t coords[5] = counters;
  if (CHANNELS_LAST != 0)
    UNROLLED(dim, BATCH) coords[dim] = counters[(dim + 1) % BATCH];
  coords[CHANNEL] *= CHANNELS_PER_THREAD;
  const ivec3 at = ivec3(coords[X], coords[Y], coords[Z]);
  const Span columns = span_of(X, at.x), rows = span_of(Y, at.y), slices = span_of(Z, at.z);

  T accumulators[CHANNELS_PER_THREAD];
  UNROLLED(lane, CHANNELS_PER_THREAD) accumulators[lane] = T(0);
  for (int x = columns.first; x < columns.end; x += TAPS_IN_FLIGHT) {
    Tap taps[TAPS_IN_FLIGHT];
    UNROLLED(i, TAPS_IN_FLIGHT) taps[i] = tap_of(X, at.x, min(x + int(i), columns.end - 1));
    for (int z = slices.first; z < slices.end; ++z) {
      const Tap slice = tap_of(Z, at.z, z);
      const index_t plane =
          coords[BATCH] * args.src_strides[BATCH] + index_t(slice.source) * args.src_strides[Z];
      for (int y = rows.first; y < rows.end; ++y) {
        const Tap row = tap_of(Y, at.y, y);
        add_row(plane + index_t(row.source) * args.src_strides[Y], coords[CHANNEL],
                slice.weight * row.weight, taps, columns.end - x, accumulators);
      }
    }
  }
  store_channels(coords, accumulators);
}
