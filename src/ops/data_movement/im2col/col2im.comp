// A thread sums the copies of one pixel.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, BATCH = 3;

// Returns whether there is a window that has this pixel as this tap.
bool find_window(uint axis, index_t pixel, index_t tap, out index_t window) {
  const index_t padded = pixel + args.padding[axis], reach = tap * args.dilations[axis];
  if (padded < reach) return false;
  window = padded - reach;
  const index_t remainder = take_remainder(window, args.strides[axis]);
  return remainder == 0 && window < args.window_counts[axis];
}

void main() {
  UNRAVEL(place, thread_index(), args.loops);
  if (place[BATCH] >= args.loops[BATCH].value) return;
  index_t window[4] = place;
  VALUE(image) sum = VALUE(image)(0);
  for (index_t row = 0; row < args.windows[Y]; ++row) {
    if (!find_window(Y, place[Y], row, window[Y])) continue;
    for (index_t column = 0; column < args.windows[X]; ++column) {
      if (!find_window(X, place[X], column, window[X])) continue;
      LOCATE(offset, window, args.column_strides);
      sum += load(columns, offset + (row * args.windows[X] + column) * args.tap_stride);
    }
  }
  LOCATE(offset, place, args.image_strides);
  store(image, offset, sum);
}
