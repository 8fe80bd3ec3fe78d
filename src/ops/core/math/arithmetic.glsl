// Division and roots, correctly rounded but for rare near-ties, and exact remainders.

// Operands beyond these are scaled, so that reciprocals and residuals keep all their bits.
const float MATH_TINY = 1.0 / 18446744073709551616.0;  // 2^-64
const float MATH_HUGE = 18446744073709551616.0;

// Computes target - x * y accurately where the two nearly cancel, for a Newton step.
#define MATH_DEFINE_RESIDUAL(Real)                                                         \
  precise Real math_residual(Real target, Real x, Real y) {                                \
    const Real x_head = math_head(x), x_tail = x - x_head;                                 \
    const Real y_head = math_head(y), y_tail = y - y_head;                                 \
    return target - x_head * y_head - x_head * y_tail - x_tail * y_head - x_tail * y_tail; \
  }

MATH_DEFINE_RESIDUAL(float)

// A quotient below 2^-100 may stay unrefined, where its correction is flushed as a denormal.
precise float math_divide(float a, float b) {
  const float scale = abs(b) > MATH_HUGE                ? math_power_of_two(-8)
                      : min(abs(a), abs(b)) < MATH_TINY ? math_power_of_two(48)
                                                        : 1;
  const float dividend = a * scale, divisor = b * scale;
  const float inverse = 1 / divisor;
  const float estimate = dividend * inverse;
  const float correction = math_residual(dividend, estimate, divisor) * inverse;
  // Zeros, infinities and NaNs fail this test, and are right as they stand.
  return abs(correction) < abs(estimate) ? estimate + correction : estimate;
}

precise float math_sqrt(float x) {
  const bool is_tiny = x < MATH_TINY;
  const float square = x * (is_tiny ? MATH_HUGE : 0.25);
  const float inverse = inversesqrt(square);
  const float estimate = square * inverse;
  const float root = estimate + math_residual(square, estimate, estimate) * (0.5 * inverse);
  if (square == 0 || square == INFINITY) return square;
  return square > 0 ? root * (is_tiny ? math_power_of_two(-32) : 2) : NAN;
}

// The built-in is within 2 ulp, but promises nothing outside its domain.
precise float math_rsqrt(float x) {
  if (x == 0) return math_copysign(INFINITY, x);
  return x == INFINITY ? 0 : x > 0 ? inversesqrt(x) : NAN;
}

precise float math_hypot(float a, float b) {
  const float larger = max(abs(a), abs(b));
  const int exponent = larger > math_power_of_two(50)    ? 70
                       : larger < math_power_of_two(-50) ? -90
                                                         : 0;
  const vec2 sides = vec2(a, b) * math_power_of_two(-exponent);
  const float root = math_sqrt(fma(sides.x, sides.x, sides.y * sides.y));
  return isinf(a) || isinf(b) ? INFINITY : root * math_power_of_two(exponent);
}

// Returns the integer significand of a finite `x`: |x| = result * 2^exponent.
uint math_significand(float x, out int exponent) {
  const int bits = floatBitsToInt(x) & 0x7FFFFFFF;
  const int biased = max(bits >> MATH_MANTISSA_BITS, 1);
  exponent = biased - MATH_EXPONENT_BIAS - MATH_MANTISSA_BITS;
  return uint(bits - (biased - 1 << MATH_MANTISSA_BITS));
}

// Long division of the significands, by as many bits at a time as a uint has to spare.
precise float math_fmod(float a, float b) {
  const int spare_bits = 8;
  if (b == 0 || isnan(b) || isnan(a) || isinf(a)) return NAN;
  if (abs(a) < abs(b)) return a;
  int a_exponent, b_exponent;
  const uint divisor = math_significand(b, b_exponent);
  uint rest = math_significand(a, a_exponent) % divisor;
  for (int gap = a_exponent - b_exponent; gap > 0; gap -= spare_bits) {
    rest = (rest << min(gap, spare_bits)) % divisor;
  }
  return math_copysign(math_scale(float(rest), b_exponent), a);
}
