// col2im (torch.nn.functional.fold), as a gather. A thread sums all the copies of one pixel.
#include "ops/core/loop_nest.glsl"

const uint X = 0, Y = 1, BATCH = 3;

// Finds the window whose tap number `tap` lands on `pixel`, and returns whether there is one.
bool find_window(uint axis, index_t pixel, index_t tap, out index_t window) {
  const index_t padded = pixel + args.padding[axis], tap_offset = tap * args.dilations[axis];
  if (padded < tap_offset) return false;
  window = padded - tap_offset;
  const index_t remainder = take_remainder(window, args.strides[axis]);
  return remainder == 0 && window < args.window_counts[axis];
}

void main() {
  UNRAVEL(coords, thread_index(), args.loops);
  if (coords[BATCH] >= args.loops[BATCH].value) return;
  index_t window[4] = coords;
  VALUE(image) sum = VALUE(image)(0);
  for (index_t row = 0; row < args.kernel_size[Y]; ++row) {
    if (!find_window(Y, coords[Y], row, window[Y])) continue;
    for (index_t column = 0; column < args.kernel_size[X]; ++column) {
      if (!find_window(X, coords[X], column, window[X])) continue;
      LOCATE(offset, window, args.column_strides);
      sum += load(columns, offset + (row * args.kernel_size[X] + column) * args.tap_stride);
    }
  }
  LOCATE(offset, coords, args.image_strides);
  store(image, offset, sum);
}
