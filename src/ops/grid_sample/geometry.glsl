// From one coordinate of a grid to the pixels that it reads along an axis, for the filter of TAPS
// taps and the PADDING. Every test is written so that NaN fails it.
#include "ops/math/math.glsl"
#include "ops/upsample/filter.glsl"

const uint ZEROS = 0, BORDER = 1, REFLECTION = 2;

// Further out than this, a coordinate no longer says where in a reflection it is.
const T FARTHEST = 4294967296.0;

struct Footprint {
  int pixels[TAPS];  // always within the input
  bool is_inside[TAPS];
  T4 weights;
};

T in_pixels(T coordinate, int size, bool align_corners) {
  precise T scaled = (coordinate + 1) * (T(align_corners ? size - 1 : size) * 0.5);
  precise T position = scaled - (align_corners ? 0 : 0.5);
  return position;
}

T clipped(T position, int size) { return position > 0 ? min(position, T(size - 1)) : 0; }

// The period is a whole number, so the remainder is taken in integers, and is exact.
T reflected(T position, int size, bool align_corners) {
  const T mirror = align_corners ? 0 : -0.5;
  const uint period = max(2 * uint(align_corners ? size - 1 : size), 1);
  precise T away = abs(position - mirror);
  if (!(away < FARTHEST)) return 0;
  const T whole = floor(away);
  precise T phase = T(uint(whole) % period) + (away - whole);
  precise T folded = min(phase, T(period) - phase) + mirror;
  return folded;
}

T padded(T position, int size, bool align_corners) {
  if (PADDING == ZEROS) return position;
  return clipped(PADDING == BORDER ? position : reflected(position, size, align_corners), size);
}

// The cubic filter pads each tap; the others pad the position.
Footprint footprint_of(T coordinate, int size, bool align_corners) {
  T position = in_pixels(coordinate, size, align_corners);
  if (TAPS != CUBIC) position = padded(position, size, align_corners);
  const T base = TAPS == NEAREST ? math_round(position) : floor(position);

  Footprint footprint;
  footprint.weights = filter_weights(TAPS, abs(position) < FARTHEST ? position - base : 0);
  UNROLLED(tap, TAPS) {
    T pixel = base + T(int(tap) - taps_before(TAPS));
    if (TAPS == CUBIC) pixel = padded(pixel, size, align_corners);
    footprint.is_inside[tap] = pixel >= 0 && pixel <= T(size - 1);
    // An outside tap is loaded and dropped, so it stays by its neighbours, in cache. T may have
    // rounded the size up.
    footprint.pixels[tap] = int(min(uint(clipped(pixel, size)), uint(size - 1)));
  }
  return footprint;
}
