// RoIAlign, forward and backward. A thread takes one bin in CHANNELS_PER_THREAD channels. Forward,
// it averages the bin's bilinear samples. Backward, it scatters the bin's gradient to the same
// pixels with atomic adds. Every range test is written so that NaN fails it.
#include "ops/image/roi/boxes.glsl"

const T MAX_SAMPLES = 1 << 30;

// A bin along one axis. Of its samples, only those from `first` to `end` may touch the image.
struct Bin {
  T start;
  T size;
  T samples;
  int first;
  int end;
};

int count_within(T count, T max_count) { return count > 0 ? int(min(count, max_count)) : 0; }

Bin bin_along(uint axis, index_t box, index_t number) {
  const T shift = args.is_aligned != 0 ? 0.5 : 0;
  precise T low = box_field(box, 1 + axis) * args.scale - shift;
  precise T high = box_field(box, 3 + axis) * args.scale - shift;
  precise T extent = high - low;
  if (args.is_aligned == 0 && extent < 1) extent = 1;
  const T size = math_divide(extent, T(args.loops[axis].value));
  precise T start = low + T(number) * size;
  if (args.samples > 0) return Bin(start, size, T(args.samples), 0, args.samples);
  if (size <= -1) return Bin(start, size, -1, 0, 0);

  // With an adaptive sampling ratio, samples outside the image are skipped, so that an enormous box
  // costs no more than the image does.
  const T samples = T(count_within(ceil(size), MAX_SAMPLES));
  const T density = samples / size;
  return Bin(start, size, samples, count_within((-1 - start) * density - 1, samples),
             count_within((T(args.image_sides[axis]) - start) * density + 2, samples));
}

struct Sample {
  index_t offsets[2];
  T weights[2];
};

// Finds a sample's two bilinear taps along one axis. Returns false if it is more than a pixel
// outside the image.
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

void visit_pixels(index_t plane, uint channel_count, Sample column, Sample row,
                  inout T values[CHANNELS_PER_THREAD]) {
  UNROLLED(lane, CHANNELS_PER_THREAD)
    UNROLLED(tap, 4) {
      const index_t offset = plane + min(lane, channel_count - 1) * args.image_strides[CHANNEL] +
                             row.offsets[tap / 2] + column.offsets[tap % 2];
      const T weight = row.weights[tap / 2] * column.weights[tap % 2];
#if IS_BACKWARD
      if (lane < channel_count) atomic_add(image, offset, weight * values[lane]);
#else
      values[lane] += weight * load(image, offset);
#endif
    }
}

void visit_samples(index_t coords[4], uint channel_count, Bin bin_x, Bin bin_y,
                   inout T values[CHANNELS_PER_THREAD]) {
  index_t plane;
  if (!find_plane(coords, plane)) return;
  for (int y = bin_y.first; y < bin_y.end; ++y) {
    Sample row, column;
    if (!find_sample(Y, bin_y, y, row)) continue;
    for (int x = bin_x.first; x < bin_x.end; ++x) {
      if (find_sample(X, bin_x, x, column)) visit_pixels(plane, channel_count, column, row, values);
    }
  }
}

void main() {
  UNRAVEL(coords, thread_index(), args.loops);
  if (coords[BATCH] >= args.loops[BATCH].value) return;
  coords[CHANNEL] *= CHANNELS_PER_THREAD;
  const uint channel_count =
      uint(min(args.channels - coords[CHANNEL], index_t(CHANNELS_PER_THREAD)));
  const Bin bin_x = bin_along(X, coords[BATCH], coords[X]);
  const Bin bin_y = bin_along(Y, coords[BATCH], coords[Y]);
  // torchvision gives NaN for a position-sensitive bin without samples, and otherwise 0.
  const T count = max(abs(bin_x.samples * bin_y.samples), T(1 - args.is_position_sensitive));
  LOCATE(offset, coords, args.bin_strides);

  T values[CHANNELS_PER_THREAD];
  UNROLLED(lane, CHANNELS_PER_THREAD) {
    values[lane] = 0;
#if IS_BACKWARD
    if (lane < channel_count)
      values[lane] = load(bins, offset + lane * args.bin_strides[CHANNEL]) / count;
#endif
  }
  visit_samples(coords, channel_count, bin_x, bin_y, values);
#if !IS_BACKWARD
  UNROLLED(lane, CHANNELS_PER_THREAD) {
    if (lane < channel_count)
      store(bins, offset + lane * args.bin_strides[CHANNEL], values[lane] / count);
  }
#endif
}
