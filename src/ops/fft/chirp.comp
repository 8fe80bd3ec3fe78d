// The chirp of Bluestein's algorithm, exp(-pi i k^2 / n), and the filter that it convolves with:
// the conjugate chirp from -n to n, wrapped around. A thread computes one element of each.
#include "ops/core/math/field.glsl"
#include "ops/fft/roots.glsl"

void main() {
  const uint k = uint(thread_index());
  const uint points = uint(args.points), n = uint(args.root_order) / 2;
  if (k >= points) return;
  const uint64_t lag = min(k, points - k);
  const T value = root(uint(lag * lag % uint64_t(2 * n)));
  if (k < n) store(chirp, k, value);
  store(taps, k, lag < n ? conjugate(value) : T(0));
}
