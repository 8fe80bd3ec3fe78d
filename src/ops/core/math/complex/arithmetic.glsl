// Products, quotients, moduli and roots of `Complex`, whose parts are `Real`.

bool math_isnan(Complex z) { return any(isnan(z)); }
bool math_isinf(Complex z) { return any(isinf(z)); }

// Whether either part's magnitude is above `limit`.
bool math_exceeds(Complex z, Real limit) { return abs(z.x) > limit || abs(z.y) > limit; }

Real math_abs(Complex z) { return math_hypot(z.x, z.y); }
Real math_angle(Complex z) { return math_atan2(z.y, z.x); }

precise Complex math_multiply(Complex a, Complex b) {
  return Complex(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

precise Complex math_divide_parts(Complex z, Real divisor) {
  return Complex(math_divide(z.x, divisor), math_divide(z.y, divisor));
}

// Smith's algorithm. Large operands are halved, so that its sums cannot overflow.
precise Complex math_divide(Complex a, Complex b) {
  const Real a_scale = math_exceeds(a, MATH_HUGE) ? 0.5 : 1;
  const Real b_scale = math_exceeds(b, MATH_HUGE) ? 0.5 : 1;
  // Multiplying both by -i makes the divisor's real part its larger.
  const bool is_steep = abs(b.y) > abs(b.x);
  const Complex dividend = (is_steep ? Complex(a.y, -a.x) : a) * a_scale;
  const Complex divisor = (is_steep ? Complex(b.y, -b.x) : b) * b_scale;
  const Real ratio = divisor.y == 0 || isinf(divisor.x) ? 0 : math_divide(divisor.y, divisor.x);
  const Real denominator = ratio != 0       ? divisor.x + divisor.y * ratio
                           : divisor.x == 0 ? 0
                                            : divisor.x;
  const Complex rotated = dividend + Complex(dividend.y, -dividend.x) * ratio;
  return math_divide_parts(rotated, denominator) * (a_scale == b_scale ? 1 : a_scale < 1 ? 2 : 0.5);
}

precise Complex math_reciprocal(Complex z) { return math_divide(Complex(1, 0), z); }

// z / |z|, or 0.
precise Complex math_sign(Complex z) {
  const Complex scaled = math_exceeds(z, MATH_HUGE) ? 0.5 * z : z;
  const Real modulus = math_abs(scaled);
  return modulus == 0 ? Complex(0) : math_divide_parts(scaled, modulus);
}

// Kahan's algorithm: the root's larger part comes from a sum, and the other from that.
precise Complex math_sqrt(Complex z) {
  if (isinf(z.y)) return Complex(INFINITY, z.y);
  if (z.x == 0 && z.y == 0) return Complex(0, z.y);
  const Real root_scale = math_exceeds(z, MATH_HUGE)   ? 2
                          : math_exceeds(z, MATH_TINY) ? 1
                                                       : math_power_of_two(-32);
  const Complex scaled = z * (root_scale > 1 ? 0.25 : root_scale < 1 ? MATH_HUGE : 1);
  const Real larger = math_sqrt(0.5 * (abs(scaled.x) + math_abs(scaled))) * root_scale;
  const Real smaller = math_divide(abs(z.y), 2 * larger);
  return z.x < 0 ? Complex(smaller, math_copysign(larger, z.y))
                 : Complex(larger, math_copysign(smaller, z.y));
}

// From the nearer end, so that both ends are exact.
precise Complex math_lerp(Complex start, Complex end, Complex weight) {
  const bool is_near_start = squared_modulus(weight) < 0.25;
  return (is_near_start ? start : end) +
         math_multiply(is_near_start ? weight : weight - Complex(1, 0), end - start);
}
