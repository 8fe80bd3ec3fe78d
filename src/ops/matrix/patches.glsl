// Reads the windows of an image as a matrix: see Patches in product.h.
// The strides are [batch, image, channel, spatial...].
const int WINDOW[SPATIAL_DIMS] = {WINDOW_SIZES};
const int STRIDE[SPATIAL_DIMS] = {WINDOW_STRIDES};
const int DILATION[SPATIAL_DIMS] = {WINDOW_DILATIONS};

#if a_HAS_PATCHES
#define IMAGE_STRIDES args.a_strides
#else
#define IMAGE_STRIDES args.b_strides
#endif

// A window's first tap, which may be in the padding. Its offset then wraps round.
struct Window {
  index_t offset;
  int corner[SPATIAL_DIMS];
};

Window find_window(index_t batch, index_t line) {
  Window window;
  window.offset = batch * IMAGE_STRIDES[0];
  UNROLLED(i, SPATIAL_DIMS) {
    const uint dim = SPATIAL_DIMS - 1 - i;
    const int place = int(take_remainder(line, args.output_sizes[dim]));
    window.corner[dim] = place * STRIDE[dim] - args.padding[dim];
    window.offset += index_t(window.corner[dim]) * IMAGE_STRIDES[3 + dim];
  }
  window.offset += line * IMAGE_STRIDES[1];
  return window;
}

// Returns whether element k of the window is inside the image.
bool locate_tap(Window window, index_t k, out index_t offset) {
#if CHANNELS_ARE_INNERMOST
  const index_t channel = take_remainder(k, args.channels);
  uint tap = uint(k);
#else
  const index_t channel = k / TAPS;
  uint tap = uint(k % TAPS);
#endif
  offset = window.offset + channel * IMAGE_STRIDES[2];
  bool is_inside = true;
  UNROLLED(i, SPATIAL_DIMS) {
    const uint dim = SPATIAL_DIMS - 1 - i;
    const uint step = (dim == 0 ? tap : tap % WINDOW[dim]) * DILATION[dim];
    tap /= WINDOW[dim];
    is_inside = is_inside && uint(window.corner[dim]) + step < uint(args.image_sizes[dim]);
    offset += step * IMAGE_STRIDES[3 + dim];
  }
  return is_inside;
}
