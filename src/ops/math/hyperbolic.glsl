// Hyperbolic functions and their inverses. tanh is among the activations.

// Beyond this, x^2 + 1 rounds to x^2.
const float MATH_DWARFS_ONE = 8192;

// e^|x| / 2, which is finite a little further than e^|x|.
float math_half_exp(float x) { return math_exp_of_sum(abs(x), MATH_NO_TAIL, -1); }

precise float math_sinh(float x) {
  const float square = x * x;
  const float series = math_polynomial(square, 0.16666667, 0.008333311, 0.00019842635, 2.783925e-6);
  const float growing = math_half_exp(x);
  return math_copysign(square < 1 ? fma(x * square, series, x) : growing - 0.25 / growing, x);
}

precise float math_cosh(float x) {
  const float growing = math_half_exp(x);
  return growing + 0.25 / growing;
}

precise float math_asinh(float x) {
  const bool is_large = abs(x) > MATH_DWARFS_ONE;
  const float excess = is_large ? abs(x) - 1 : abs(x) + x * x / (1 + math_sqrt(fma(x, x, 1)));
  return math_copysign(math_log1p(excess) + (is_large ? MATH_LN2 : 0), x);
}

precise float math_acosh(float x) {
  const bool is_large = x > MATH_DWARFS_ONE;
  const float above = x - 1;
  const float excess = is_large ? above : above + math_sqrt(above * (x + 1));
  return x < 1 ? NAN : math_log1p(excess) + (is_large ? MATH_LN2 : 0);
}

precise float math_atanh(float x) {
  return math_copysign(0.5 * math_log1p(math_divide(2 * abs(x), 1 - abs(x))), x);
}
