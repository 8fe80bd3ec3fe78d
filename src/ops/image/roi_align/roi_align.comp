// A thread takes one bin in LANES channels. It sums the pixels under the bin's samples or, if it
// SCATTERS, adds the bin's gradient to them. Every test is written so that NaN fails it.
#include "ops/core/loop_nest.glsl"
#include "ops/core/math/math.glsl"

const uint X = 0, Y = 1, CHANNEL = 2, BATCH = 3;
const T MAX_SAMPLES = 1 << 30;

// A bin along one axis. Of its samples, only those from `first` to `end` may touch the image.
struct Bin {
  T start;
  T size;
  T samples;
  int first;
  int end;
};

T box_field(index_t box, uint field) {
  return load(boxes, box * args.box_strides[0] + field * args.box_strides[1]);
}

int count_within(T count, T most) { return count > 0 ? int(min(count, most)) : 0; }

Bin bin_along(uint axis, index_t box, index_t number) {
  const T shift = args.is_aligned != 0 ? 0.5 : 0;
  precise T low = box_field(box, 1 + axis) * args.scale - shift;
  precise T high = box_field(box, 3 + axis) * args.scale - shift;
  precise T extent = high - low;
  if (args.is_aligned == 0 && extent < 1) extent = 1;
  const T size = math_divide(extent, T(args.loops[axis].value));
  precise T start = low + T(number) * size;
  if (args.samples > 0) return Bin(start, size, T(args.samples), 0, args.samples);

  // So that an enormous box costs no more than the image does.
  const T samples = T(count_within(ceil(size), MAX_SAMPLES));
  const T density = samples / size;
  return Bin(start, size, samples, count_within((-1 - start) * density - 1, samples),
             count_within((T(args.image_sides[axis]) - start) * density + 2, samples));
}

struct Sample {
  index_t offsets[2];
  T weights[2];
};

// Returns whether the sample is within a pixel of the image.
bool find_sample(uint axis, Bin bin, int number, out Sample found) {
  const int side = args.image_sides[axis];
  precise T position = bin.start + math_divide((T(number) + 0.5) * bin.size, bin.samples);
  if (!(position >= -1 && position <= T(side)) || side == 0) return false;
  position = max(position, 0);
  const int below = min(int(position), side - 1), above = min(below + 1, side - 1);
  const T fraction = above > below ? position - T(below) : 0;
  found.offsets[0] = index_t(below) * args.image_strides[axis];
  found.offsets[1] = index_t(above) * args.image_strides[axis];
  found.weights[0] = 1 - fraction;
  found.weights[1] = fraction;
  return true;
}

void visit_pixels(index_t plane, uint lanes, Sample column, Sample row, inout T values[LANES]) {
  UNROLLED(lane, LANES)
    UNROLLED(tap, 4) {
      const index_t offset = plane + min(lane, lanes - 1) * args.image_strides[CHANNEL] +
                             row.offsets[tap / 2] + column.offsets[tap % 2];
      const T weight = row.weights[tap / 2] * column.weights[tap % 2];
#if SCATTERS
      if (lane < lanes) atomic_add(image, offset, weight * values[lane]);
#else
      values[lane] += weight * load(image, offset);
#endif
    }
}

void visit_samples(index_t place[4], uint lanes, Bin across, Bin down, inout T values[LANES]) {
  const T named = box_field(place[BATCH], 0);
  const int64_t image_index = abs(named) < 1e18 ? int64_t(named) : int64_t(1ul << 63);
  if (!check_index(image_index, args.images)) return;
  const index_t plane = index_t(image_index) * args.image_strides[BATCH] +
                        place[CHANNEL] * args.image_strides[CHANNEL];
  for (int y = down.first; y < down.end; ++y) {
    Sample row, column;
    if (!find_sample(Y, down, y, row)) continue;
    for (int x = across.first; x < across.end; ++x) {
      if (find_sample(X, across, x, column)) visit_pixels(plane, lanes, column, row, values);
    }
  }
}

void main() {
  UNRAVEL(place, thread_index(), args.loops);
  if (place[BATCH] >= args.loops[BATCH].value) return;
  place[CHANNEL] *= LANES;
  const uint lanes = uint(min(args.channels - place[CHANNEL], index_t(LANES)));
  const Bin across = bin_along(X, place[BATCH], place[X]);
  const Bin down = bin_along(Y, place[BATCH], place[Y]);
  const T count = max(across.samples * down.samples, 1);
  LOCATE(offset, place, args.bin_strides);

  T values[LANES];
  UNROLLED(lane, LANES) {
    values[lane] = 0;
#if SCATTERS
    if (lane < lanes) values[lane] = load(bins, offset + lane * args.bin_strides[CHANNEL]) / count;
#endif
  }
  visit_samples(place, lanes, across, down, values);
#if !SCATTERS
  UNROLLED(lane, LANES) {
    if (lane < lanes) store(bins, offset + lane * args.bin_strides[CHANNEL], values[lane] / count);
  }
#endif
}
