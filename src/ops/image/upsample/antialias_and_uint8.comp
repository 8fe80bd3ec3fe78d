// One pass of a separable resize, with taps and weights that the host precomputed in a TapTable.
// For uint8, the weights are in fixed point, and the result is rounded and clamped.
#if !T_IS_FLOAT
#define EPILOGUE(sum) clamp(((sum) + (1 << args.fraction_bits >> 1)) >> args.fraction_bits, 0, 255)
#endif
#include "ops/core/separable_filter/separable.glsl"

Span filter_span(uint axis, int at) {
  return Span(load(row_starts, index_t(at)), load(row_starts, index_t(at + 1)));
}

Tap filter_tap(uint axis, int at, int number) {
  return Tap(load(sources, index_t(number)), load(weights, index_t(number)));
}
