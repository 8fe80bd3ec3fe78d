// grid_sample's coordinate transform: unnormalizes one coordinate of the grid, applies the PADDING
// mode, and gives the TAPS pixels that it reads along that axis. Every range test is written so
// that NaN fails it.
#include "ops/core/math/math.glsl"
#include "ops/image/upsample/filter.glsl"

const uint ZEROS = 0, BORDER = 1, REFLECTION = 2;

// Beyond this magnitude, a coordinate is too coarse to be reflected or interpolated.
const T MAX_COORDINATE = 4294967296.0;

// The pixels that one coordinate reads along one axis, and their interpolation weights.
struct Footprint {
  int pixels[TAPS];  // always within the input
  bool is_inside[TAPS];
  T4 weights;
  T4 derivatives;  // of the weights, with respect to the grid's coordinate
};

T half_extent(int size, bool align_corners) { return T(align_corners ? size - 1 : size) * 0.5; }

T unnormalize(T coordinate, int size, bool align_corners) {
  precise T scaled = (coordinate + 1) * half_extent(size, align_corners);
  precise T position = scaled - (align_corners ? 0 : 0.5);
  return position;
}

T clip_coordinate(T position, int size) { return position > 0 ? min(position, T(size - 1)) : 0; }

// Reflection padding. The period is an integer, so the remainder is taken exactly, in integers.
T reflect_coordinate(T position, int size, bool align_corners, inout T derivative) {
  const T mirror = align_corners ? 0 : -0.5;
  const uint period = max(2 * uint(align_corners ? size - 1 : size), 1);
  precise T away = abs(position - mirror);
  if (!(away < MAX_COORDINATE)) return 0;
  const T whole = floor(away);
  precise T phase = T(uint(whole) % period) + (away - whole);
  precise T folded = min(phase, T(period) - phase) + mirror;
  if ((position < mirror) != (phase > T(period) - phase)) derivative = -derivative;
  return folded;
}

// Applies the padding mode, and multiplies `derivative` by that of the padding (the chain rule). On
// the edge itself it counts as 0.
T pad_coordinate(T position, int size, bool align_corners, inout T derivative) {
  if (PADDING == ZEROS) return position;
  if (PADDING == REFLECTION)
    position = reflect_coordinate(position, size, align_corners, derivative);
  if (!(position > 0 && position < T(size - 1))) derivative = 0;
  return clip_coordinate(position, size);
}

// Bicubic sampling applies the padding mode to each tap. The other modes apply it to the position.
Footprint footprint_of(T coordinate, int size, bool align_corners) {
  T position = unnormalize(coordinate, size, align_corners);
  T derivative = half_extent(size, align_corners);
  if (TAPS != CUBIC) position = pad_coordinate(position, size, align_corners, derivative);
  const T base = TAPS == NEAREST ? math_round(position) : floor(position);

  Footprint footprint;
  const T fraction = abs(position) < MAX_COORDINATE ? position - base : 0;
  footprint.weights = filter_weights(TAPS, fraction);
  footprint.derivatives = filter_derivatives(TAPS, fraction) * derivative;
  UNROLLED(tap, TAPS) {
    T pixel = base + T(int(tap) - taps_before(TAPS));
    T unused_derivative = 0;
    if (TAPS == CUBIC) pixel = pad_coordinate(pixel, size, align_corners, unused_derivative);
    footprint.is_inside[tap] = pixel >= 0 && pixel <= T(size - 1);
    // A tap outside the input is still loaded, and then masked. Clamping keeps it near its
    // neighbours, in cache. The second clamp is needed because T may have rounded the size up.
    footprint.pixels[tap] = int(min(uint(clip_coordinate(pixel, size)), uint(size - 1)));
  }
  return footprint;
}
