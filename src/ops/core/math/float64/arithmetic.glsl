// Scaling by powers of two, division, roots and remainders in float64.

const int MATH_WIDE_MANTISSA_BITS = 52;
const int MATH_WIDE_EXPONENT_BIAS = 1023;

// Returns 2^exponent, for an exponent from -1022 to 1023.
double math_wide_power_of_two(int exponent) {
  return packDouble2x32(uvec2(0, exponent + MATH_WIDE_EXPONENT_BIAS << 20));
}

// x * 2^exponent, for an exponent from -2044 to 2046.
precise double math_scale(double x, int exponent) {
  const int first = exponent >> 1;
  return x * math_wide_power_of_two(first) * math_wide_power_of_two(exponent - first);
}

double math_head(double x) { return packDouble2x32(unpackDouble2x32(x) & uvec2(0xF8000000u, ~0u)); }

bool math_signbit(double x) { return int(unpackDouble2x32(x).y) < 0; }

double math_copysign(double magnitude, double sign_source) {
  const uvec2 sign_bit = uvec2(0, MATH_SIGN_BIT);
  return packDouble2x32(unpackDouble2x32(magnitude) & ~sign_bit |
                        unpackDouble2x32(sign_source) & sign_bit);
}

// Vulkan promises no more precision for double than for float, so the built-ins' results are
// refined here too.
MATH_DEFINE_RESIDUAL(double)

// Below this, a residual would be denormal.
const double MATH_TINY_DOUBLE = 1e-270lf;

precise double math_divide(double a, double b) {
  const double estimate = a / b;
  const double correction = math_residual(a, estimate, b) / b;
  const double smallest = min(min(abs(a), abs(b)), abs(estimate));
  const bool helps = abs(correction) < abs(estimate) && smallest > MATH_TINY_DOUBLE;
  return helps ? estimate + correction : estimate;
}

precise double math_sqrt(double x) {
  if (x == 0 || x == INFINITY) return x;
  const double estimate = sqrt(x);
  const double correction = math_residual(x, estimate, estimate) / (2 * estimate);
  return x > MATH_TINY_DOUBLE ? estimate + correction : x > 0 ? estimate : NAN;
}

precise double math_rsqrt(double x) { return math_divide(1.0lf, math_sqrt(x)); }

precise double math_hypot(double a, double b) {
  const double larger = max(abs(a), abs(b));
  const int exponent = larger > 1e120lf ? 600 : larger < 1e-120lf ? -700 : 0;
  const dvec2 sides = dvec2(a, b) * math_wide_power_of_two(-exponent);
  const double root = math_sqrt(sides.x * sides.x + sides.y * sides.y);
  return isinf(a) || isinf(b) ? INFINITY : root * math_wide_power_of_two(exponent);
}

// Returns the integer significand of a finite `x`: |x| = result * 2^exponent.
uint64_t math_significand(double x, out int exponent) {
  const uint64_t bits = packUint2x32(unpackDouble2x32(x)) << 1 >> 1;
  const int biased = max(int(bits >> MATH_WIDE_MANTISSA_BITS), 1);
  exponent = biased - MATH_WIDE_EXPONENT_BIAS - MATH_WIDE_MANTISSA_BITS;
  return bits - (uint64_t(biased - 1) << MATH_WIDE_MANTISSA_BITS);
}

precise double math_fmod(double a, double b) {
  const int spare_bits = 11;
  if (b == 0 || isnan(b) || isnan(a) || isinf(a)) return NAN;
  if (abs(a) < abs(b)) return a;
  int a_exponent, b_exponent;
  const uint64_t divisor = math_significand(b, b_exponent);
  uint64_t rest = math_significand(a, a_exponent) % divisor;
  for (int gap = a_exponent - b_exponent; gap > 0; gap -= spare_bits) {
    rest = (rest << min(gap, spare_bits)) % divisor;
  }
  return math_copysign(math_scale(double(rest), b_exponent), a);
}
