// Window addressing for the depthwise convolution kernels.
// Strides are [image or filter, channel, spatial...].
const int WINDOW[SPATIAL_DIMS] = {WINDOW_SIZES};
const int STRIDE[SPATIAL_DIMS] = {WINDOW_STRIDES};
const int DILATION[SPATIAL_DIMS] = {WINDOW_DILATIONS};

#ifdef HAS_PADDING_VALUE
#define PADDING_VALUE args.padding_value
#else
#define PADDING_VALUE T(0)
#endif

// Splits a flat pixel index into its spatial position, and leaves the image's index in `pixel`.
void take_position(inout index_t pixel, out int position[SPATIAL_DIMS]) {
  UNROLLED(i, SPATIAL_DIMS) {
    const uint dim = SPATIAL_DIMS - 1 - i;
    position[dim] = int(take_remainder(pixel, args.output_sizes[dim]));
  }
}

void unravel_tap(uint tap, out int steps[SPATIAL_DIMS]) {
  UNROLLED(i, SPATIAL_DIMS) {
    const uint dim = SPATIAL_DIMS - 1 - i;
    steps[dim] = int(tap % WINDOW[dim]);
    tap /= WINDOW[dim];
  }
}

// Loads the vector of channels that a tap contributes to the output at `position`. It gives
// PADDING_VALUE if the tap falls in the padding or, when transposed, between strides.
void load_tap(index_t plane, int position[SPATIAL_DIMS], int steps[SPATIAL_DIMS],
              bool is_transposed, out T values[VECTOR_WIDTH]) {
  index_t pixel = plane;
  bool exists = true;
  UNROLLED(dim, SPATIAL_DIMS) {
    const int reach = steps[dim] * DILATION[dim] - args.padding[dim];
    uint source = uint(position[dim] * STRIDE[dim] + reach);
    if (is_transposed) {
      const uint distance = uint(position[dim] - reach);
      exists = exists && position[dim] >= reach && distance % STRIDE[dim] == 0;
      source = distance / STRIDE[dim];
    }
    exists = exists && source < uint(args.image_sizes[dim]);
    pixel += source * args.src_strides[2 + dim];
  }
  // The load is made either way, so that the loads of all taps can be in flight together.
  load_vector(src, exists ? pixel : plane, values);
  UNROLLED(lane, VECTOR_WIDTH) values[lane] = exists ? values[lane] : PADDING_VALUE;
}
