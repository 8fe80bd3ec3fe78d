// Hyperbolic and trigonometric functions of `Complex`, whose parts are `Real`, and their inverses.
// An odd function's twin, such as sin for sinh, is the same with the parts swapped.

// sinh x cos y + i cosh x sin y, or for the cosine with sinh and cosh exchanged.
precise Complex math_hyperbolic(Complex z, bool is_sine) {
  const Complex turn = math_cis(z.y);
  if (isinf(z.x) && isnan(turn.x)) return Complex(INFINITY, NAN);
  const bool is_large = abs(z.x) > MATH_EXP_IS_SQUARED_FROM;
  const Real x = is_large ? 0.5 * z.x : z.x;
  const Complex factors = Complex(math_sinh(x), math_cosh(x));
  const Complex result = math_strong_product(turn, is_sine ? factors : factors.yx);
  return is_large ? math_strong_product(result, Complex(2 * factors.y)) : result;
}

Complex math_sinh(Complex z) { return math_hyperbolic(z, true); }
Complex math_cosh(Complex z) { return math_hyperbolic(z, false); }
Complex math_sin(Complex z) { return math_sinh(z.yx).yx; }
precise Complex math_cos(Complex z) { return math_cosh(Complex(-z.y, z.x)); }

precise Complex math_sinc(Complex z) {
  const Complex angle = z * Real(MATH_LONG_PI);
  return z.x == 0 && z.y == 0 ? Complex(1, 0) : math_divide(math_sin(angle), angle);
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), in which nothing cancels.
precise Complex math_tanh(Complex z) {
  const Real saturates_at = 20;
  const Complex turn = math_cis(z.y);
  if (isnan(turn.x)) {
    return isinf(z.x) ? Complex(math_copysign(Real(1), z.x), 0)
                      : Complex(z.x == 0 ? z.x : NAN, NAN);
  }
  if (abs(z.x) > saturates_at) {
    return Complex(math_copysign(Real(1), z.x), 4 * turn.x * turn.y * math_exp(-2 * abs(z.x)));
  }
  const Real sine = math_sinh(z.x);
  const Complex result = math_divide_parts(Complex(sine * math_cosh(z.x), turn.x * turn.y),
                                           sine * sine + turn.x * turn.x);
  return Complex(result.x, z.y == 0 ? z.y : result.y);
}

Complex math_tan(Complex z) { return math_tanh(z.yx).yx; }

// asin z, or acos z, by Kahan's formulas in the roots of 1 - z and 1 + z.
precise Complex math_inverse_sine(Complex z, bool is_cosine) {
  Real angle, height;
  if (math_exceeds(z, MATH_DWARFS_ONE)) {
    angle = is_cosine ? math_atan2(abs(z.y), z.x) : math_atan2(z.x, abs(z.y));
    height = math_copysign(math_log_modulus(z) + Real(MATH_LONG_LN2), z.y);
  } else {
    const Complex below = math_sqrt(Complex(1 - z.x, -z.y));
    const Complex above = math_sqrt(Complex(1 + z.x, z.y));
    angle = is_cosine ? 2 * math_atan2(below.x, above.x)
                      : math_atan2(z.x, below.x * above.x - below.y * above.y);
    height = math_asinh(below.x * above.y - below.y * above.x);
  }
  if (z.x == 0) angle = is_cosine ? Real(MATH_LONG_PI / 2) : z.x;  // even beside a NaN
  return Complex(angle, is_cosine ? -height : height);
}

Complex math_asin(Complex z) { return math_inverse_sine(z, false); }
Complex math_acos(Complex z) { return math_inverse_sine(z, true); }
Complex math_asinh(Complex z) { return math_asin(z.yx).yx; }

Complex math_acosh(Complex z) {
  const Complex turned = math_acos(z);
  return isnan(turned.y) ? Complex(NAN) : Complex(abs(turned.y), math_copysign(turned.x, z.y));
}

// ln((1 + z) / (1 - z)) / 2, which far from zero is 1 / z + i pi / 2.
precise Complex math_atanh(Complex z) {
  const Real x = abs(z.x);
  if (math_exceeds(z, MATH_DWARFS_ONE)) {
    const Complex inverse = math_isinf(z) ? Complex(0) : math_reciprocal(z);
    const Real angle = Real(MATH_LONG_PI / 2) - abs(inverse.y);
    return Complex(math_copysign(inverse.x, z.x), isnan(z.y) ? z.y : math_copysign(angle, z.y));
  }
  const Real square = (1 - x) * (1 - x) + z.y * z.y;
  // Beside the pole, that square could underflow.
  const Real real = x == 1 && square < MATH_TINY ? 0.5 * (Real(MATH_LONG_LN2) - math_log(abs(z.y)))
                                                 : 0.25 * math_log1p(math_divide(4 * x, square));
  return Complex(x == 0 ? z.x : math_copysign(real, z.x),
                 0.5 * math_atan2(2 * z.y, (1 - x) * (1 + x) - z.y * z.y));
}

Complex math_atan(Complex z) { return math_atanh(z.yx).yx; }
