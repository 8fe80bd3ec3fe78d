// Functions that are composed from others in the same way in float32 and float64. `Real` is either
// type.

// The result has the sign of `b`, as in Python.
precise Real math_remainder(Real a, Real b) {
  const Real rest = math_fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Uses the remainder, as Python does, because a rounded a / b may be an integer when the exact
// quotient is not.
precise Real math_floor_divide(Real a, Real b) {
  const Real rest = b == 0 ? 0 : math_fmod(a, b);
  const Real whole = math_divide(a - rest, b) - Real(rest != 0 && (rest < 0) != (b < 0));
  if (whole == 0) return math_signbit(a) != math_signbit(b) ? math_copysign(0.0, -1.0) : 0;
  return floor(whole) + Real(whole - floor(whole) > 0.5);
}

precise Real math_log1p(Real x) {
  const Real sum = 1 + x;
  const Real rounded_away = sum > 0 && sum < MATH_HUGE ? (x - (sum - 1)) / sum : 0;
  return sum == 1 ? x : math_log(sum) + rounded_away;
}

precise Real math_logaddexp(Real a, Real b) {
  if (a == b && isinf(a)) return a;
  return (a > b ? a : b) + math_log1p(math_exp(-abs(a - b)));
}

Real math_logit(Real x) { return math_log(math_divide(x, 1 - x)); }

precise Real math_pow(Real base, Real power) {
  const Real magnitude = abs(base);
  Real result = math_ordinary_pow(magnitude, power);
  if (magnitude == 0 || isinf(magnitude) || isinf(power)) {
    result = (magnitude > 1) == (power > 0) ? INFINITY : 0;
  }
  if (isnan(base) || isnan(power)) result = NAN;
  if (power == 0 || base == 1 || (base == -1 && isinf(power))) return 1;

  const bool is_whole = floor(power) == power;
  const bool is_odd = is_whole && 2 * floor(0.5 * power) != power;
  if (base < 0 && !isinf(base) && !is_whole) return NAN;
  return is_odd ? math_copysign(result, base) : result;
}

precise Real math_cosh(Real x) {
  const Real growing = math_half_exp(x);
  return growing + 0.25 / growing;
}

precise Real math_asinh(Real x) {
  const bool is_large = abs(x) > MATH_DWARFS_ONE;
  const Real excess = is_large ? abs(x) - 1 : abs(x) + x * x / (1 + math_sqrt(fma(x, x, 1)));
  return math_copysign(math_log1p(excess) + Real(is_large) * Real(MATH_LONG_LN2), x);
}

precise Real math_acosh(Real x) {
  const bool is_large = x > MATH_DWARFS_ONE;
  const Real above = x - 1;
  const Real excess = is_large ? above : above + math_sqrt(above * (x + 1));
  return x < 1 ? NAN : math_log1p(excess) + Real(is_large) * Real(MATH_LONG_LN2);
}

precise Real math_atanh(Real x) {
  return math_copysign(0.5 * math_log1p(math_divide(2 * abs(x), 1 - abs(x))), x);
}
