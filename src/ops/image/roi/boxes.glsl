// Reads regions of interest, and finds the plane of the image that a bin pools.
#include "ops/core/loop_nest.glsl"
#include "ops/core/math/math.glsl"

const uint X = 0, Y = 1, CHANNEL = 2, BATCH = 3;

T box_field(index_t box, uint field) {
  return load(boxes, box * args.box_strides[0] + field * args.box_strides[1]);
}

// `coords` are a bin's. Returns false, and reports it, if its box names no image.
bool find_plane(index_t coords[4], out index_t plane) {
  const T batch_index = box_field(coords[BATCH], 0);
  const int64_t image_index = abs(batch_index) < 1e18 ? int64_t(batch_index) : int64_t(1ul << 63);
  plane = index_t(image_index) * args.image_strides[BATCH] +
          coords[CHANNEL] * args.image_strides[CHANNEL] + coords[Y] * args.plane_strides[Y] +
          coords[X] * args.plane_strides[X];
  return check_index(image_index, args.images);
}
