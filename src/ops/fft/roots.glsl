// Roots of unity, to about an ulp. set_root_order() of tables.h binds the arguments.
#include "ops/core/math/math.glsl"

// exp(-2 pi i power / order), for a power below the order. Whole quarter turns are taken off in
// integers, so the error does not grow with the angle.
T root(uint power) {
  const uint quarters = uint(float(power) * args.quarters_per_power + 0.5);
  const T_REAL rest = T_REAL(int(4 * power - quarters * uint(args.root_order)));
  const T_REAL angle = fma(rest, args.angle_of_rest.x, rest * args.angle_of_rest.y);
#ifdef T_IS_complex128
  const T sine_cosine = math_sin_cos_series(angle);
  const T turned = (quarters & 1) != 0 ? -sine_cosine : T(sine_cosine.y, -sine_cosine.x);
  return (quarters & 2) != 0 ? -turned : turned;
#else
  return T(math_sin_of_parts(quarters + 1, angle), -math_sin_of_parts(quarters, angle));
#endif
}
