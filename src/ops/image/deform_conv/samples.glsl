// Maps a thread to one tap of one output pixel, in up to CHANNELS_PER_THREAD channels of an offset
// group, and finds the four pixels around where that tap samples the image.
#include "ops/core/loop_nest.glsl"

const uint PIXEL = 0, IMAGE = 1, TAP = 2, BLOCK = 3, GROUP = 4;  // args.loops
const uint Y = 0, X = 1;

struct Sample {
  index_t image;
  index_t pixel;   // of the output
  index_t number;  // the mask's channel, and half of the offset's
  index_t first_channel;
  uint channels;
  index_t column_offset;  // in the first channel
  ivec2 corner;           // the pixel above and to the left
  T fractions[2];
  T outside;  // what pixels outside the image hold: 0, or NaN if the position is NaN
  T scale;
};

index_t place_in(index_t strides[4], index_t image, index_t channel, index_t y, index_t x) {
  return image * strides[0] + channel * strides[1] + y * strides[2] + x * strides[3];
}

// Returns false for a thread beyond the last.
bool find_sample(out Sample found) {
  UNRAVEL(coords, thread_index(), args.loops);
  if (coords[GROUP] >= args.loops[GROUP].value) return false;
  const index_t taps = args.loops[TAP].value, skipped = coords[BLOCK] * CHANNELS_PER_THREAD;
  found.image = args.first_image + coords[IMAGE];
  found.pixel = args.first_pixel + coords[PIXEL];
  found.number = coords[GROUP] * taps + coords[TAP];
  found.first_channel = coords[GROUP] * args.group_channels + skipped;
  found.channels = uint(min(args.group_channels - skipped, index_t(CHANNELS_PER_THREAD)));
  found.column_offset = (found.first_channel * taps + coords[TAP]) * args.column_stride +
                        coords[IMAGE] * args.loops[PIXEL].value + coords[PIXEL];

  index_t pixel[2] = {found.pixel, 0}, tap[2] = {coords[TAP], 0};
  pixel[X] = take_remainder(pixel[Y], args.output_width);
  tap[X] = take_remainder(tap[Y], args.window_width);
  found.outside = 0;
  UNROLLED(axis, 2) {
    const int regular = int(pixel[axis]) * args.stride[axis] - args.padding[axis] +
                        int(tap[axis]) * args.dilation[axis];
    const index_t channel = 2 * found.number + axis;
    precise T position = T(regular) + load(offsets, place_in(args.offset_strides, found.image,
                                                             channel, pixel[Y], pixel[X]));
    if (isnan(position)) found.outside = NAN;
    if (!(position >= -1 && position < T(args.sides[axis]))) position = -2;
    found.corner[axis] = int(floor(position));
    found.fractions[axis] = position - floor(position);
  }
#if HAS_MASK
  found.scale =
      load(mask, place_in(args.mask_strides, found.image, found.number, pixel[Y], pixel[X]));
#else
  found.scale = 1;
#endif
  return true;
}

// Neighbours are numbered in row-major order.
ivec2 neighbour(Sample s, uint number) { return s.corner + ivec2(number / 2, number % 2); }

bool is_inside(ivec2 pixel) {
  return uint(pixel[Y]) < uint(args.sides[Y]) && uint(pixel[X]) < uint(args.sides[X]);
}

T4 neighbour_weights(Sample s) {
  const T y = s.fractions[Y], x = s.fractions[X];
  return T4((1 - y) * (1 - x), (1 - y) * x, y * (1 - x), y * x);
}

// `lane` counts the thread's channels.
T4 load_neighbours(Sample s, uint lane) {
  T4 values = T4(s.outside);
  UNROLLED(number, 4) {
    const ivec2 pixel = neighbour(s, number);
    if (is_inside(pixel)) {
      values[number] = load(image, place_in(args.image_strides, s.image, s.first_channel + lane,
                                            index_t(pixel[Y]), index_t(pixel[X])));
    }
  }
  return values;
}

index_t column_of(Sample s, uint lane) {
  return s.column_offset + lane * args.loops[TAP].value * args.column_stride;
}
