// The interpolation weights of the nearest, linear and cubic filters, and their derivatives, for
// upsampling and grid_sample. A filter is identified by its number of taps along an axis.
#ifndef FILTER_GLSL
#define FILTER_GLSL

const uint NEAREST = 1;
const uint LINEAR = 2;
const uint CUBIC = 4;

// Keys' cubic convolution kernel, with PyTorch's A, for distances up to 1 and from 1 to 2.
const T CUBIC_A = -0.75;
T cubic_near(T x) { return ((CUBIC_A + 2) * x - (CUBIC_A + 3)) * x * x + 1; }
T cubic_far(T x) { return CUBIC_A * (x - 1) * (x - 2) * (x - 2); }

// How many taps come before the pixel that a coordinate is rounded to.
int taps_before(uint taps) { return taps == CUBIC ? 1 : 0; }

// The taps' weights for a coordinate that is `fraction` past that pixel.
T4 filter_weights(uint taps, T fraction) {
  const T rest = 1 - fraction;
  if (taps == NEAREST) return T4(1, 0, 0, 0);
  if (taps == LINEAR) return T4(rest, fraction, 0, 0);
  return T4(cubic_far(fraction + 1), cubic_near(fraction), cubic_near(rest), cubic_far(rest + 1));
}

// The derivatives of those weights with respect to `fraction`.
T cubic_near_derivative(T x) { return (3 * (CUBIC_A + 2) * x - 2 * (CUBIC_A + 3)) * x; }
T cubic_far_derivative(T x) { return CUBIC_A * (x - 2) * (3 * x - 4); }

T4 filter_derivatives(uint taps, T fraction) {
  const T rest = 1 - fraction;
  if (taps == NEAREST) return T4(0);
  if (taps == LINEAR) return T4(-1, 1, 0, 0);
  return T4(cubic_far_derivative(fraction + 1), cubic_near_derivative(fraction),
            -cubic_near_derivative(rest), -cubic_far_derivative(rest + 1));
}

// Accumulates one tap of a weighted sum; tap 0 initializes it. With a single tap (nearest), the
// value is copied bit for bit.
#ifdef src_DTYPE
void add_tap(inout VALUE(src) sum, uint tap, uint taps, T weight, VALUE(src) value) {
  precise T weighted_sum = tap == 0 ? weight * T(value) : fma(weight, T(value), T(sum));
  sum = taps == 1 ? value : VALUE(src)(weighted_sum);
}
#endif

#endif
