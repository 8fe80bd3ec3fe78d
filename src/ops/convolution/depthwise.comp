// Depthwise convolution. A thread makes one output pixel for a run of RUN neighbouring filters, and
// neighbouring threads follow the output's memory. Strides are [image or filter, channel,
// spatial...].
const int WINDOW[SPATIAL_DIMS] = {WINDOW_SIZES};
const int STRIDE[SPATIAL_DIMS] = {WINDOW_STRIDES};
const int DILATION[SPATIAL_DIMS] = {WINDOW_DILATIONS};

int corner[SPATIAL_DIMS];
T sums[RUN];

void add_tap(uint tap, index_t plane, index_t filters) {
  index_t pixel = plane;
  index_t weights = filters * args.weight_strides[0];
  bool is_inside = true;
  UNROLLED(i, SPATIAL_DIMS) {
    const uint dim = SPATIAL_DIMS - 1 - i;
    const uint step = tap % WINDOW[dim];
    tap /= WINDOW[dim];
    const uint place = uint(corner[dim]) + step * DILATION[dim];
    is_inside = is_inside && place < uint(args.image_sizes[dim]);
    pixel += place * args.src_strides[2 + dim];
    weights += step * args.weight_strides[2 + dim];
  }
  // The load is made either way, so that the loads of all taps can be in flight together.
  T values[RUN];
  load_run(src, is_inside ? pixel : plane, values);
  UNROLLED(lane, RUN) {
    const T factor = load(weight, weights + lane * args.weight_strides[0]);
    sums[lane] += (is_inside ? values[lane] : T(0)) * factor;
  }
}

void main() {
  if (thread_index() >= args.runs) return;
  index_t image = thread_index();
  index_t filters, target = 0;
  if (CHANNELS_ARE_INNERMOST != 0) filters = take_remainder(image, args.runs_of_filters) * RUN;
  UNROLLED(i, SPATIAL_DIMS) {
    const uint dim = SPATIAL_DIMS - 1 - i;
    const index_t place = take_remainder(image, args.output_sizes[dim]);
    corner[dim] = int(place) * STRIDE[dim] - args.padding[dim];
    target += place * args.dst_strides[2 + dim];
  }
  if (CHANNELS_ARE_INNERMOST == 0) filters = take_remainder(image, args.runs_of_filters) * RUN;

  UNROLLED(lane, RUN) {
#if HAS_BIAS
    sums[lane] = load(bias, (filters + lane) * args.bias_stride);
#else
    sums[lane] = T(0);
#endif
  }
  const index_t channel = quotient(filters, args.filters_to_a_channel);
  const index_t plane = image * args.src_strides[0] + channel * args.src_strides[1];
#if UNROLLS
  UNROLLED(tap, TAPS) add_tap(tap, plane, filters);
#else
  for (uint tap = 0; tap < TAPS; ++tap) add_tap(tap, plane, filters);
#endif
  store_run(dst, target + image * args.dst_strides[0] + filters * args.dst_strides[1], sums);
}
