// Exponentials, logarithms and hyperbolic functions in float64, by the methods of float32.

// ln 2, split into a head and a tail (Cody-Waite). The head is short enough to be multiplied
// exactly by any double's exponent.
const double MATH_WIDE_LN2_HEAD = 0.6931471803691238lf;
const double MATH_WIDE_LN2_TAIL = 1.9082149292705877e-10lf;
const double MATH_WIDE_LOG2_E = 1.4426950408889634lf;

// Beyond this magnitude, an exponential is zero or infinite.
const double MATH_WIDE_EXP_LIMIT = 750;

// e^(head + tail) = (1 + result) * 2^exponent, for a small `tail` and a sum within the limit.
precise double math_exp_parts(double head, double tail, out int exponent) {
  const uint last_power = 14;
  const double steps = floor((head + tail) * MATH_WIDE_LOG2_E + 0.5);
  exponent = int(steps);
  const double r_head = head - steps * MATH_WIDE_LN2_HEAD;
  const double r_tail = tail - steps * MATH_WIDE_LN2_TAIL;
  const double r = r_head + r_tail;
  double series = 1;
  UNROLLED(i, last_power - 2) series = fma(series, r * (1.0lf / (last_power - i)), 1);
  return r_head + fma(0.5 * r * r, series, r_tail);
}

// e^(head + tail) * 2^shift.
precise double math_exp_of_sum(double head, double tail, int shift) {
  int exponent;
  const double significand = 1 + math_exp_parts(head, tail, exponent);
  const double result = math_scale(significand, exponent + shift);
  return head < -MATH_WIDE_EXP_LIMIT ? 0 : head > MATH_WIDE_EXP_LIMIT ? INFINITY : result;
}

double math_exp(double x) { return math_exp_of_sum(x, 0.0lf, 0); }
double math_activation_exp(double x) { return math_exp(x); }
double math_half_exp(double x) { return math_exp_of_sum(abs(x), 0.0lf, -1); }

precise double math_exp2(double x) {
  const double limit = 1100;
  const double steps = floor(x + 0.5);
  const double result = math_exp_of_sum((x - steps) * MATH_LONG_LN2, 0.0lf, int(steps));
  return x < -limit ? 0 : x > limit ? INFINITY : result;
}

precise double math_expm1(double x) {
  int exponent;
  const double fraction = math_exp_parts(x, 0.0lf, exponent);
  const double half_power = math_wide_power_of_two(exponent - 1);  // the whole one may overflow
  const double result = 2 * fma(half_power, fraction, half_power - 0.5);
  return abs(x) < MATH_TINY ? x : x < -40 ? -1 : x > 710 ? INFINITY : result;
}

// ln(x) = result + tail to about 59 bits, for a positive finite `x`. The result is a math_head.
precise double math_long_log(double x, out precise double tail) {
  const uint terms = 11;
  const bool is_tiny = x < MATH_TINY;
  uvec2 words = unpackDouble2x32(is_tiny ? x * MATH_HUGE : x);
  const int steps = int(words.y - 0x3FE6A09Eu) >> 20;  // the high word of sqrt(1/2)
  words.y -= uint(steps << 20);
  const double exponent = is_tiny ? steps - 64 : steps;
  const double f = packDouble2x32(words) - 1;

  // ln(1 + f) = 2 s + 2/3 s^3 + ..., where s = f / (2 + f).
  const double inverse = math_divide(1.0lf, 2 + f);
  const double s_head = math_head(f * inverse);
  const double f_head = math_head(f);
  const double s_tail = (f - 2 * s_head - s_head * f_head - s_head * (f - f_head)) * inverse;
  const double s = s_head + s_tail;
  const double square = fma(s_head, s_head, s_tail * (s + s_head));
  double series = 0;
  UNROLLED(i, terms) series = (series + 2.0lf / (2 * (terms - i) + 1)) * square;
  series *= s;

  const double whole = exponent * MATH_WIDE_LN2_HEAD;
  const double sum = whole + 2 * s_head;
  const double small = fma(exponent, MATH_WIDE_LN2_TAIL, whole - sum + 2 * s_head + 2 * s_tail);
  const double head = math_head(sum + (series + small));
  tail = sum - head + series + small;
  return head;
}

// ln(x) * (factor_head + factor_tail), of which the first is a math_head.
precise double math_scaled_log(double x, double factor_head, double factor_tail) {
  double tail;
  const double head = math_long_log(x, tail);
  const double result = head * factor_head + (tail * factor_head + (head + tail) * factor_tail);
  return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? result : x;
}

double math_log(double x) { return math_scaled_log(x, 1, 0); }

double math_log2(double x) {
  return math_scaled_log(x, 1.4426950216293335lf, 1.9259629911266175e-08lf);
}

double math_log10(double x) {
  return math_scaled_log(x, 0.4342944771051407lf, 4.798111141615973e-09lf);
}

precise double math_ordinary_pow(double base, double power) {
  double log_tail;
  const double log_head = math_long_log(base, log_tail);
  const double power_head = math_head(power);
  const double tail = fma(power, log_tail, (power - power_head) * log_head);
  return math_exp_of_sum(power_head * log_head, tail, 0);
}

// Beyond this, e^-x is negligible beside e^x.
const double MATH_WIDE_SATURATION = 20;

precise double math_sinh(double x) {
  const double excess = math_expm1(abs(x));
  const double near = 0.5 * (excess + math_divide(excess, excess + 1));
  return math_copysign(abs(x) > MATH_WIDE_SATURATION ? math_half_exp(x) : near, x);
}

precise double math_tanh(double x) {
  const double excess = math_expm1(2 * abs(x));
  return math_copysign(abs(x) > MATH_WIDE_SATURATION ? 1 : math_divide(excess, excess + 2), x);
}
