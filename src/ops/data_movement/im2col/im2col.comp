// A thread copies one window of one channel.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, CHANNEL = 2, BATCH = 3;

// A pixel before the image's start has wrapped round, so one comparison finds both edges.
index_t pixel_of(uint axis, index_t window, index_t tap) {
  return window * args.strides[axis].value + tap * args.dilations[axis] - args.padding[axis];
}

void main() {
  UNRAVEL(place, thread_index(), args.loops);
  if (place[BATCH] >= args.loops[BATCH].value) return;
  LOCATE(offset, place, args.column_strides);
  const index_t plane =
      place[BATCH] * args.image_strides[BATCH] + place[CHANNEL] * args.image_strides[CHANNEL];
  for (index_t row = 0; row < args.windows[Y]; ++row) {
    for (index_t column = 0; column < args.windows[X]; ++column, offset += args.tap_stride) {
      const index_t x = pixel_of(X, place[X], column), y = pixel_of(Y, place[Y], row);
      VALUE(image) value = VALUE(image)(0);
      if (x < args.image_sides[X] && y < args.image_sides[Y]) {
        value = load(image, plane + y * args.image_strides[Y] + x * args.image_strides[X]);
      }
      store(columns, offset, value);
    }
  }
}
