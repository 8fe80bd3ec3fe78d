// im2col (torch.nn.functional.unfold). A thread copies one window of one channel.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, CHANNEL = 2, BATCH = 3;

// A pixel before the image's start wraps round, being unsigned, so one comparison finds both edges.
index_t pixel_of(uint axis, index_t window, index_t tap) {
  return window * args.strides[axis].value + tap * args.dilations[axis] - args.padding[axis];
}

void main() {
  UNRAVEL(coords, thread_index(), args.loops);
  if (coords[BATCH] >= args.loops[BATCH].value) return;
  LOCATE(offset, coords, args.column_strides);
  const index_t plane =
      coords[BATCH] * args.image_strides[BATCH] + coords[CHANNEL] * args.image_strides[CHANNEL];
  for (index_t row = 0; row < args.kernel_size[Y]; ++row) {
    for (index_t column = 0; column < args.kernel_size[X]; ++column, offset += args.tap_stride) {
      const index_t x = pixel_of(X, coords[X], column), y = pixel_of(Y, coords[Y], row);
      VALUE(image) value = VALUE(image)(0);
      if (x < args.image_sides[X] && y < args.image_sides[Y]) {
        value = load(image, plane + y * args.image_strides[Y] + x * args.image_strides[X]);
      }
      store(columns, offset, value);
    }
  }
}
