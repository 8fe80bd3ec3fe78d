// Trigonometric functions in float32, with range reduction for angles of any size, and their
// inverses.

const float MATH_HALF_PI = 1.5707963705062866;
const float MATH_HALF_PI_TAIL = -4.371138828673793e-8;

// Returns 32 bits of 2/pi, from bit `first` on. Bit 32 is the first after the binary point.
uint math_two_over_pi_bits(int first) {
  const uint words[8] = {0u,          0xA2F9836Eu, 0x4E441529u, 0xFC2757D1u,
                         0xF534DDC0u, 0xDB629599u, 0x3C439041u, 0xFE5163ABu};
  const uint64_t pair = packUint2x32(uvec2(words[first / 32 + 1], words[first / 32]));
  return uint(pair >> 32 - first % 32);
}

// Payne-Hanek range reduction: multiplies by only those bits of 2/pi that matter modulo 4.
precise float math_reduce_large_angle(float angle, out uint quarters) {
  int exponent;
  const uint64_t significand = math_significand(angle, exponent);
  const int first = exponent + 30;
  const uint64_t turns = (significand * math_two_over_pi_bits(first) << 32) +
                         significand * math_two_over_pi_bits(first + 32) +
                         (significand * math_two_over_pi_bits(first + 64) >> 32);
  quarters = uint(turns + (1ul << 61) >> 62);

  // Multiplies the fraction of a quarter turn by pi/2, which is in fixed point with 31 fraction
  // bits.
  const int64_t fraction = int64_t(turns << 2);
  const int64_t half_pi = 0xC90FDAA2l;
  const int64_t high = (fraction >> 32) * half_pi;
  const int64_t low = int64_t(uint64_t(uint(fraction)) * uint64_t(half_pi) >> 32);
  return isinf(angle) ? NAN : float(high + low) * math_power_of_two(-63);
}

// Range reduction of an angle that is not negative: angle = quarters * pi/2 + result, with a result
// within pi/4.
precise float math_reduce_angle(float angle, out uint quarters) {
  // Cody-Waite reduction serves up to this limit. The count of quarter turns then has 12 bits, as
  // have the leading parts of pi/2, so their products are exact.
  const float limit = 6400;
  const vec4 parts =
      vec4(1.57080078125, -4.453584551811218e-6, -8.706138032721356e-10, 6.223371969669989e-14);
  if (angle > limit) return math_reduce_large_angle(angle, quarters);
  const float rounded = fma(angle, 1 / MATH_HALF_PI, MATH_ROUNDER);
  quarters = floatBitsToUint(rounded);
  const float count = rounded - MATH_ROUNDER;
  return angle - count * parts.x - count * parts.y - count * parts.z - count * parts.w;
}

float math_negated_if(bool negates, float x) {
  return uintBitsToFloat(floatBitsToUint(x) ^ (negates ? MATH_SIGN_BIT : 0));
}

// sin(quarters * pi/2 + r).
precise float math_sin_of_parts(uint quarters, float r) {
  const float square = r * r;
  const float sine =
      fma(r * square, math_polynomial(square, -0.16666655, 0.008332188, -0.00019517995), r);
  const float cosine = math_polynomial(square, 1, -0.5, 0.041666646, -0.0013887301, 2.4430661e-5);
  return math_negated_if((quarters & 2) != 0, (quarters & 1) != 0 ? cosine : sine);
}

float math_sin(float x) {
  uint quarters;
  const float r = math_reduce_angle(abs(x), quarters);
  return math_negated_if(math_signbit(x), math_sin_of_parts(quarters, r));
}

float math_cos(float x) {
  uint quarters;
  const float r = math_reduce_angle(abs(x), quarters);
  return math_sin_of_parts(quarters + 1, r);
}

precise float math_tan(float x) {
  uint quarters;
  const float r = math_reduce_angle(abs(x), quarters);
  const float square = r * r;
  const float high = math_polynomial(square, 0.024586001, 0.0028820182, 0.00952032);
  const float series = math_polynomial(square, 0.33333132, 0.13339399, 0.053364985, high);
  const float tangent = fma(r * square, series, r);
  return math_negated_if(math_signbit(x),
                         (quarters & 1) != 0 ? math_divide(-1.0, tangent) : tangent);
}

// asin|x| for |x| up to 1/2, and half of acos|x| beyond.
precise float math_asin_series(float x) {
  const bool is_small = abs(x) <= 0.5;
  const float square = is_small ? x * x : 0.5 - 0.5 * abs(x);
  const float sine = is_small ? abs(x) : math_sqrt(square);
  const float series =
      math_polynomial(square, 0.16666754, 0.07495252, 0.04547604, 0.024152093, 0.042211797);
  return fma(sine * square, series, sine);
}

// quarters * pi/2 - angle.
precise float math_quarters_less(float quarters, float angle) {
  return quarters * MATH_HALF_PI - (angle - quarters * MATH_HALF_PI_TAIL);
}

precise float math_asin(float x) {
  const float angle = math_asin_series(x);
  return math_copysign(abs(x) <= 0.5 ? angle : math_quarters_less(1, 2 * angle), x);
}

precise float math_acos(float x) {
  const float angle = math_asin_series(x);
  if (abs(x) <= 0.5) return math_quarters_less(1, math_copysign(angle, x));
  return x > 0 ? 2 * angle : math_quarters_less(2, 2 * angle);
}

precise float math_atan2(float y, float x) {
  const bool is_steep = abs(y) > abs(x);
  const float ratio = math_divide(abs(is_steep ? x : y), abs(is_steep ? y : x));
  const float slope = abs(y) == abs(x) ? float(x != 0) : ratio;  // two zeros, or two infinities
  const float square = slope * slope;
  const float high = math_polynomial(square, -0.07581154, 0.04356009, -0.016585084, 0.002975537);
  const float series =
      math_polynomial(square, -0.33333167, 0.19994147, -0.14214285, 0.10679223, high);
  const float angle = fma(slope * square, series, slope);
  const float unsigned_angle = is_steep          ? math_quarters_less(1, math_copysign(angle, x))
                               : math_signbit(x) ? math_quarters_less(2, angle)
                                                 : angle;
  return math_copysign(unsigned_angle, y);
}

float math_atan(float x) { return math_atan2(x, 1); }
