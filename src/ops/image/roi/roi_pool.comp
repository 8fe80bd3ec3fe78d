// RoIPool's maximum with IS_MAXIMUM, and otherwise PSRoIPool's mean; forward and backward. A thread
// takes one bin of one channel. Backward, it scatters the bin's gradient with atomic adds.
#include "ops/image/roi/boxes.glsl"

const T MAX_CORNER = 1 << 28;

// The nearest pixel, with ties away from zero. NaN lies before the image.
int corner(index_t box, uint field) {
  precise T scaled = box_field(box, field) * args.scale;
  if (!(abs(scaled) < MAX_CORNER)) return int(scaled > 0 ? MAX_CORNER : -MAX_CORNER);
  const int whole = int(scaled);
  return whole + (abs(scaled - T(whole)) >= 0.5 ? int(sign(scaled)) : 0);
}

// Where a bin starts and ends along one axis, within the image.
ivec2 bin_along(uint axis, index_t coords[4]) {
  const int low = corner(coords[BATCH], 1 + axis);
  const int extent = max(corner(coords[BATCH], 3 + axis) - low + IS_MAXIMUM, 1);
  const T size = math_divide(T(extent), T(args.loops[axis].value));
  const ivec2 bin = low + ivec2(floor(T(coords[axis]) * size), ceil(T(coords[axis] + 1) * size));
  // torchvision's mean leaves out the last row and column, though its gradient does not.
  const int left_out = IS_MAXIMUM == 0 && IS_BACKWARD == 0 ? 1 : 0;
  return clamp(bin, 0, max(args.image_sides[axis] - left_out, 0));
}

index_t pixel_at(index_t plane, int y, int x) {
  return plane + index_t(y) * args.image_strides[Y] + index_t(x) * args.image_strides[X];
}

void main() {
  UNRAVEL(coords, thread_index(), args.loops);
  if (coords[BATCH] >= args.loops[BATCH].value) return;
  LOCATE(offset, coords, args.bin_strides);
  index_t plane;
  const bool has_image = find_plane(coords, plane);
  const int width = args.image_sides[X];

#if IS_MAXIMUM && IS_BACKWARD
  const int place = load(argmax, thread_index());
  if (has_image && place >= 0 && place < width * args.image_sides[Y]) {
    atomic_add(image, pixel_at(plane, place / width, place % width), load(bins, offset));
  }
#else
  const ivec2 rows = has_image ? bin_along(Y, coords) : ivec2(0), columns = bin_along(X, coords);
  const T area = T(rows.y - rows.x) * T(columns.y - columns.x);
#if IS_MAXIMUM
  const float lowest = uintBitsToFloat(0xFF7FFFFFu);
  T value = area > 0 ? lowest : 0;
  int place = -1;
#elif IS_BACKWARD
  const T value = load(bins, offset) / max(area, 1);
#else
  T value = 0;
#endif
  for (int y = rows.x; y < rows.y; ++y) {
    for (int x = columns.x; x < columns.y; ++x) {
#if IS_MAXIMUM
      const T pixel = load(image, pixel_at(plane, y, x));
      if (pixel > value) {
        value = pixel;
        place = y * width + x;
      }
#elif IS_BACKWARD
      atomic_add(image, pixel_at(plane, y, x), value);
#else
      value += load(image, pixel_at(plane, y, x));
#endif
    }
  }
#if IS_MAXIMUM
  store(bins, offset, value);
  store(argmax, thread_index(), place);
#elif !IS_BACKWARD
  store(bins, offset, value / max(area, 1));
#endif
#endif
}
