// Trigonometric functions in float64, with range reduction for angles of any size, and their
// inverses.

const double MATH_WIDE_HALF_PI = 1.5707963267948966lf;
const double MATH_WIDE_HALF_PI_TAIL = 6.123233995736766e-17lf;

// Returns 32 bits of 2/pi, from bit `first` on. Bit 64 is the first after the binary point.
uint math_wide_two_over_pi_bits(int first) {
  const uint words[40] = {
      0u,          0u,          0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u, 0xF534DDC0u, 0xDB629599u,
      0x3C439041u, 0xFE5163ABu, 0xDEBBC561u, 0xB7246E3Au, 0x424DD2E0u, 0x06492EEAu, 0x09D1921Cu,
      0xFE1DEB1Cu, 0xB129A73Eu, 0xE88235F5u, 0x2EBB4484u, 0xE99C7026u, 0xB45F7E41u, 0x3991D639u,
      0x835339F4u, 0x9C845F8Bu, 0xBDF9283Bu, 0x1FF897FFu, 0xDE05980Fu, 0xEF2F118Bu, 0x5A0A6D1Fu,
      0x6D367ECFu, 0x27CB09B7u, 0x4F463F66u, 0x9E5FEA2Du, 0x7527BAC7u, 0xEBE5F17Bu, 0x3D0739F7u,
      0x8A5292EAu, 0x6BFB5FB1u, 0x1F8D5D08u, 0x56033046u, 0xFC7B6BABu};
  const uint64_t pair = packUint2x32(uvec2(words[first / 32 + 1], words[first / 32]));
  return uint(pair >> 32 - first % 32);
}

// Payne-Hanek range reduction of an angle that is not negative: angle = quarters * pi/2 + result,
// with a result within pi/4.
precise double math_reduce_angle(double angle, out uint quarters) {
  const int limbs = 6;
  quarters = 0;
  if (angle < 0.785) return angle;
  if (isnan(angle) || isinf(angle)) return NAN;
  int exponent;
  const uvec2 significand = unpackUint2x32(math_significand(angle, exponent));

  // The angle in quarter turns, modulo 4. Each pass leaves the next limb, least significant first.
  uint turns[limbs];
  uint64_t carry = 0;
  UNROLLED(limb, limbs) {
    const uint64_t bits = math_wide_two_over_pi_bits(exponent + 62 + 32 * (limbs - 1 - int(limb)));
    const uint64_t low = bits * significand.x + uint(carry);
    turns[limb] = uint(low);
    carry = bits * significand.y + (low >> 32) + (carry >> 32);
  }
  quarters = turns[limbs - 1] + (1u << 29) >> 30;

  double fraction = (int(turns[limbs - 1] << 2) >> 2) * math_wide_power_of_two(-30);
  double tail = 0;
  UNROLLED(i, 3) {
    const double part = turns[limbs - 2 - i] * math_wide_power_of_two(-62 - 32 * int(i));
    const double sum = fraction + part;
    tail += fraction - sum + part;
    fraction = sum;
  }
  const double rounded = fraction * MATH_WIDE_HALF_PI;
  return rounded + (tail * MATH_WIDE_HALF_PI + fraction * MATH_WIDE_HALF_PI_TAIL -
                    math_residual(rounded, fraction, MATH_WIDE_HALF_PI));
}

// The sine and the cosine of an angle within pi/4.
precise dvec2 math_sin_cos_series(double r) {
  const uint terms = 8;
  const double square = r * r;
  dvec2 series = dvec2(1);
  UNROLLED(i, terms) {
    const double power = 2 * (terms - i) + 2;
    series = 1 - series * square * (1 / (power * dvec2(power + 1, power - 1)));
  }
  return dvec2(r - r * square * (1.0lf / 6) * series.x, 1 - 0.5 * square * series.y);
}

precise dvec2 math_sin_cos(double x) {
  uint quarters;
  dvec2 pair = math_sin_cos_series(math_reduce_angle(abs(x), quarters));
  if ((quarters & 1) != 0) pair = dvec2(pair.y, -pair.x);
  if ((quarters & 2) != 0) pair = -pair;
  return dvec2(pair.x * math_copysign(1.0lf, x), pair.y);
}

double math_sin(double x) { return math_sin_cos(x).x; }
double math_cos(double x) { return math_sin_cos(x).y; }

double math_tan(double x) {
  const dvec2 pair = math_sin_cos(x);
  return math_divide(pair.x, pair.y);
}

// quarters * pi/2 - angle.
precise double math_quarters_less(double quarters, double angle) {
  return quarters * MATH_WIDE_HALF_PI - (angle - quarters * MATH_WIDE_HALF_PI_TAIL);
}

// Refines the float32 result. The remaining angle is so small that it equals its own tangent.
precise double math_atan2(double y, double x) {
  const bool is_steep = abs(y) > abs(x);
  const double ratio = math_divide(abs(is_steep ? x : y), abs(is_steep ? y : x));
  const double slope = abs(y) == abs(x) ? double(x != 0) : ratio;  // two zeros, or two infinities
  const double rough = math_atan(float(slope));
  const dvec2 pair = math_sin_cos_series(rough);
  const double excess = math_residual(pair.x, slope, pair.y) / (pair.y + slope * pair.x);
  const double angle = slope < MATH_TINY ? slope : rough - excess;
  const double unsigned_angle = is_steep ? math_quarters_less(1.0lf, math_copysign(angle, x))
                                : math_signbit(x) ? math_quarters_less(2.0lf, angle)
                                                  : angle;
  return math_copysign(unsigned_angle, y);
}

double math_atan(double x) { return math_atan2(x, 1.0lf); }
precise double math_asin(double x) { return math_atan2(x, math_sqrt((1 - x) * (1 + x))); }
precise double math_acos(double x) { return math_atan2(math_sqrt((1 - x) * (1 + x)), x); }
