// Multiplies each matrix's values by the power of two that it was divided by. A thread moves one.
#include "ops/linalg/spectral/precision.glsl"

void main() {
  index_t matrix = thread_index();
  if (matrix >= args.count) return;
  T x = load(src, matrix);
  // Rounding may give a negligible singular value the wrong sign.
  if (args.negates != 0) x = x < 0 ? -x : 0;
  const index_t place = take_remainder(matrix, args.extent);
  const int magnitude = load(magnitudes, matrix);
  store(dst, matrix * args.dst_strides[0] + place * args.dst_strides[1],
        is_finite(magnitude) ? scaled(x, exponent_of(magnitude)) : T(NAN));
}
