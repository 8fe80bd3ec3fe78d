// frexp and ldexp.

struct SpecialFrexp {
  T mantissa;
  int exponent;
};

// The second pass normalises a denormal.
precise SpecialFrexp special_frexp(T x) {
  int exponent, shift;
  const T significand = T(math_significand(x, exponent));
  if (significand == 0 || isnan(x) || isinf(x)) return SpecialFrexp(x, 0);
  const T mantissa = math_scale(T(math_significand(significand, shift)), -SPECIAL_DIGITS);
  return SpecialFrexp(math_copysign(mantissa, x), exponent + shift + SPECIAL_DIGITS);
}

precise T special_ldexp(T x, T exponent) {
  const T beyond_any_range = BY_PRECISION(300, 2200);
  const int whole = int(clamp(exponent, -beyond_any_range, beyond_any_range));
  return math_scale(math_scale(x, whole / 2), whole - whole / 2);
}
