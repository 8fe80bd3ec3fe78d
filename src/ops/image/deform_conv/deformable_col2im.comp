// From the gradient of a deformable convolution's columns to those of its image, offsets and mask,
// which are contiguous. A thread takes a few channels at one position, and adds with atomics.
#include "ops/image/deform_conv/samples.glsl"

void main() {
  Sample s;
  if (!find_sample(s)) return;
  const T4 weights = neighbour_weights(s);
  const index_t height = index_t(args.sides[Y]), width = index_t(args.sides[X]);
  const index_t channels = args.loops[GROUP].value * args.group_channels;

  // The gradients of the four weights, but for the mask.
  T4 sums = T4(0);
  for (uint lane = 0; lane < s.channels; ++lane) {
    const T grad = load(columns, column_of(s, lane));
    sums += grad * load_neighbours(s, lane);
    const index_t first_row = (s.image * channels + s.first_channel + lane) * height;
    UNROLLED(number, 4) {
      const ivec2 pixel = neighbour(s, number);
      if (is_inside(pixel) && weights[number] != 0) {
        atomic_add(image_grad, (first_row + index_t(pixel[Y])) * width + index_t(pixel[X]),
                   s.scale * weights[number] * grad);
      }
    }
  }

  const index_t plane = s.image * args.loops[GROUP].value * args.loops[TAP].value + s.number;
  const T y = s.fractions[Y], x = s.fractions[X];
  atomic_add(offset_grad, (2 * plane + Y) * args.output_pixels + s.pixel,
             s.scale * ((1 - x) * (sums[2] - sums[0]) + x * (sums[3] - sums[1])));
  atomic_add(offset_grad, (2 * plane + X) * args.output_pixels + s.pixel,
             s.scale * ((1 - y) * (sums[1] - sums[0]) + y * (sums[3] - sums[2])));
#if HAS_MASK
  atomic_add(mask_grad, plane * args.output_pixels + s.pixel, dot(weights, sums));
#endif
}
