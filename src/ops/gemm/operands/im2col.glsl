// Implicit im2col: maps a GEMM coordinate (mn, k) of OPERAND to an element of an image. See Im2col
// in gemm.h. tile_loader.glsl includes this for each operand that needs it. The strides are [batch,
// image, channel, spatial...].
#define ITS(name) PASTE(OPERAND, name)
#define DIMS ITS(_SPATIAL_DIMS)

const int OF(WINDOW_)[DIMS] = {ITS(_WINDOW_SIZES)};
const int OF(STRIDE_)[DIMS] = {ITS(_WINDOW_STRIDES)};
const int OF(DILATION_)[DIMS] = {ITS(_WINDOW_DILATIONS)};

// An element's position is that of its window plus that of its tap. Either may be negative; the
// unsigned offset then wraps round, and the sum is still right.
struct OF(Position_) {
  index_t offset;
  int at[DIMS];
};

OF(Position_) OF(locate_window_)(index_t pixel) {
  OF(Position_) position;
  position.offset = 0;
  UNROLLED(i, DIMS) {
    const uint dim = DIMS - 1 - i;
    const int window = int(take_remainder(pixel, args.ITS(_output_sizes)[dim]));
    position.at[dim] = window * OF(STRIDE_)[dim] - args.ITS(_padding)[dim];
    position.offset += index_t(position.at[dim]) * STRIDES[3 + dim];
  }
  position.offset += pixel * STRIDES[1];
  return position;
}

OF(Position_) OF(locate_tap_)(index_t element) {
  index_t channel = element / ITS(_TAPS);
  uint tap = uint(element % ITS(_TAPS));
  if (ITS(_CHANNELS_ARE_INNERMOST) != 0) {
    channel = take_remainder(element, args.ITS(_channels));
    tap = uint(element);
  }
  OF(Position_) position;
  position.offset = channel * STRIDES[2];
  UNROLLED(i, DIMS) {
    const uint dim = DIMS - 1 - i;
    position.at[dim] = int(dim == 0 ? tap : tap % OF(WINDOW_)[dim]) * OF(DILATION_)[dim];
    position.offset += index_t(position.at[dim]) * STRIDES[3 + dim];
    tap /= OF(WINDOW_)[dim];
  }
  return position;
}

OF(Position_) OF(locate_mn_)(index_t batch, index_t mn) {
  OF(Position_) position = ITS(_IS_TRANSPOSED) != 0 ? OF(locate_tap_)(mn) : OF(locate_window_)(mn);
  position.offset += batch * STRIDES[0];
  return position;
}

// Finds the offset of element (mn, k), and returns false if it lies in the image's padding.
bool OF(locate_element_)(OF(Position_) mn, index_t k, out index_t offset) {
  const OF(Position_) step = ITS(_IS_TRANSPOSED) != 0 ? OF(locate_window_)(k) : OF(locate_tap_)(k);
  offset = mn.offset + step.offset;
  bool is_inside = true;
  UNROLLED(dim, DIMS) {
    // The comparison is evaluated first so that the && needs no branch.
    const bool fits = uint(mn.at[dim] + step.at[dim]) < uint(args.ITS(_image_sizes)[dim]);
    is_inside = is_inside && fits;
  }
  return is_inside;
}

#undef ITS
#undef DIMS
