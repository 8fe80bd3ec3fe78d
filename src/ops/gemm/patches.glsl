// Reads the windows of FACTOR as a matrix: see Patches in product.h. factor.glsl includes this for
// each side that has them. The strides are [batch, image, channel, spatial...].
#define ITS(name) PASTE(FACTOR, name)
#define DIMS ITS(_SPATIAL_DIMS)

const int OF(WINDOW_)[DIMS] = {ITS(_WINDOW_SIZES)};
const int OF(STRIDE_)[DIMS] = {ITS(_WINDOW_STRIDES)};
const int OF(DILATION_)[DIMS] = {ITS(_WINDOW_DILATIONS)};

// An element's place is that of its window plus that of its tap. Either may be negative, and its
// offset then wraps round.
struct OF(Place_) {
  index_t offset;
  int at[DIMS];
};

OF(Place_) OF(locate_window_)(index_t pixel) {
  OF(Place_) place;
  place.offset = 0;
  UNROLLED(i, DIMS) {
    const uint dim = DIMS - 1 - i;
    const int window = int(take_remainder(pixel, args.ITS(_output_sizes)[dim]));
    place.at[dim] = window * OF(STRIDE_)[dim] - args.ITS(_padding)[dim];
    place.offset += index_t(place.at[dim]) * STRIDES[3 + dim];
  }
  place.offset += pixel * STRIDES[1];
  return place;
}

OF(Place_) OF(locate_tap_)(index_t element) {
  index_t channel = element / ITS(_TAPS);
  uint tap = uint(element % ITS(_TAPS));
  if (ITS(_CHANNELS_ARE_INNERMOST) != 0) {
    channel = take_remainder(element, args.ITS(_channels));
    tap = uint(element);
  }
  OF(Place_) place;
  place.offset = channel * STRIDES[2];
  UNROLLED(i, DIMS) {
    const uint dim = DIMS - 1 - i;
    place.at[dim] = int(dim == 0 ? tap : tap % OF(WINDOW_)[dim]) * OF(DILATION_)[dim];
    place.offset += index_t(place.at[dim]) * STRIDES[3 + dim];
    tap /= OF(WINDOW_)[dim];
  }
  return place;
}

OF(Place_) OF(locate_line_)(index_t batch, index_t line) {
  OF(Place_) place = ITS(_IS_TRANSPOSED) != 0 ? OF(locate_tap_)(line) : OF(locate_window_)(line);
  place.offset += batch * STRIDES[0];
  return place;
}

// Returns whether element k of the line is inside the image.
bool OF(locate_element_)(OF(Place_) line, index_t k, out index_t offset) {
  const OF(Place_) step = ITS(_IS_TRANSPOSED) != 0 ? OF(locate_window_)(k) : OF(locate_tap_)(k);
  offset = line.offset + step.offset;
  bool is_inside = true;
  UNROLLED(dim, DIMS) {
    // Named, so that the && needs no branch.
    const bool fits = uint(line.at[dim] + step.at[dim]) < uint(args.ITS(_image_sizes)[dim]);
    is_inside = is_inside && fits;
  }
  return is_inside;
}

#undef ITS
#undef DIMS
