// Maps an output's index to its source pixels and interpolation weights along one axis, with the
// same rounding as PyTorch's CPU kernels. geometry.h is the host's side.
#include "ops/image/upsample/filter.glsl"

struct Axis {
  uint taps;
  int size;  // of the input
  T scale;
  T centre;
};

struct Footprint {
  int first;  // the first tap, which may be past an edge; monotonic along an axis
  T4 weights;
};

// The CPU rounds down in float32, whatever the type of the coordinate.
T pixel_below(Axis axis, T coordinate) {
  return min(T(floor(float(coordinate))), T(axis.size - 1));
}

Footprint footprint_of(Axis axis, int index) {
  precise T scaled = axis.scale * (T(index) + axis.centre);
  if (axis.taps == NEAREST) {
    // A copied axis uses the index itself, which may be too large for T to hold exactly.
    const int pixel = axis.scale == 1 ? index : int(pixel_below(axis, scaled));
    return Footprint(pixel, filter_weights(NEAREST, 0));
  }
  precise T coordinate = scaled - axis.centre;
  const T pixel = pixel_below(axis, coordinate);
  const T fraction = axis.taps == LINEAR && pixel < 0 ? 1 : clamp(coordinate - pixel, T(0), T(1));
  return Footprint(int(pixel) - taps_before(axis.taps), filter_weights(axis.taps, fraction));
}

// The pixel that a tap reads. Before the first pixel's centre, the CPU's linear filter still reads
// the second pixel, with weight 0. Tap -1 stands for that one, so that taps stay evenly spaced.
index_t pixel_of(Axis axis, int tap) {
  return index_t(clamp(axis.taps == LINEAR ? abs(tap) : tap, 0, axis.size - 1));
}
