// NCHW to NHWC (channels-last) transpose. A thread transposes a block of VECTOR_WIDTH channels by
// PIXEL_WIDTH pixels in its registers. Adjacent threads cover a band of a few vectors of channels
// and then move along the pixels, so that both the loads and the stores of a subgroup coalesce.
const uint VECTOR_WIDTH = 16 / src_BYTES;

void main() {
  if (thread_index() >= args.blocks) return;
  index_t rest = thread_index();
  const index_t vector_in_band = take_remainder(rest, args.band_vectors);
  const index_t pixel = take_remainder(rest, args.pixel_vectors) * PIXEL_WIDTH;
  const index_t band = take_remainder(rest, args.bands);
  const index_t first_channel = (band * args.band_vectors.value + vector_in_band) * VECTOR_WIDTH;
  const index_t pixels_before = rest * args.pixel_vectors.value * PIXEL_WIDTH + pixel;
  const index_t image = take_remainder(rest, args.images);
  const index_t source =
      rest * args.src_strides[0] + image * args.src_strides[1] + pixel * args.src_strides[3];

  uvec4 planes[VECTOR_WIDTH];
  UNROLLED(i, VECTOR_WIDTH) {
    const index_t channel = first_channel + i;
    planes[i] = uvec4(0);
    if (channel < args.channels) {
      planes[i] = load_words(src, source + channel * args.src_strides[2], PIXEL_WIDTH);
    }
  }
  const index_t pitch = args.bands.value * args.band_vectors.value * VECTOR_WIDTH;
  UNROLLED(j, PIXEL_WIDTH) {
    VALUE(dst) channels[VECTOR_WIDTH];
    UNROLLED(i, VECTOR_WIDTH) channels[i] = decode_lane(src, planes[i], j);
    store_vector(dst, (pixels_before + j) * pitch + first_channel, channels);
  }
}
