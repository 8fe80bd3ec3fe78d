// The backward pass of nearest, linear and cubic resizing by any factor, as a gather. Each input
// pixel sums over the outputs that read it. Those are found with the forward pass's own arithmetic,
// so no rounding can lose one.
#include "ops/core/separable_filter/separable.glsl"
#include "ops/image/upsample/geometry.glsl"

const uint TAPS[3] = {AXIS_TAPS};

Axis axis_of(uint which) {
  const T scale = which == X ? args.scale_x : which == Y ? args.scale_y : args.scale_z;
  return Axis(TAPS[which], args.dst_sizes[which], scale, args.centre);
}

// The first output whose footprint starts at `tap` or later. It inverts the scale for an estimate,
// and then corrects that by a search.
int first_output_from(uint which, int tap) {
  const Axis axis = axis_of(which);
  const int outputs = args.src_sizes[which];
  const T coordinate = T(tap + taps_before(axis.taps)) + (axis.taps == NEAREST ? 0 : axis.centre);
  const float guess =
      axis.scale > 0 ? float(coordinate) / float(axis.scale) - float(axis.centre) : 0;
  int index = guess < float(outputs) ? min(int(ceil(max(guess, 0))), outputs) : outputs;
  while (index > 0 && footprint_of(axis, index - 1).first >= tap) --index;
  while (index < outputs && footprint_of(axis, index).first < tap) ++index;
  return index;
}

// A pixel on the edge also stands for the taps beyond it.
Span filter_span(uint which, int at) {
  const bool is_last = at == args.dst_sizes[which] - 1;
  return Span(at == 0 ? 0 : first_output_from(which, at + 1 - int(TAPS[which])),
              is_last ? args.src_sizes[which] : first_output_from(which, at + 1));
}

Tap filter_tap(uint which, int at, int index) {
  const Axis axis = axis_of(which);
  if (axis.taps == NEAREST) return Tap(index, T(1));
  const Footprint footprint = footprint_of(axis, index);
  T weight = 0;
  UNROLLED(tap, CUBIC) {
    const bool lands = tap < axis.taps && pixel_of(axis, footprint.first + int(tap)) == at;
    if (lands) weight += footprint.weights[tap];
  }
  return Tap(index, weight);
}
