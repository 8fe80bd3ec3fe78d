// Hyperbolic functions. derived.glsl has cosh and the inverses.

// e^|x| / 2, which is finite a little further than e^|x|.
float math_half_exp(float x) { return math_exp_of_sum(abs(x), MATH_NO_TAIL, -1); }

precise float math_sinh(float x) {
  const float square = x * x;
  const float series = math_polynomial(square, 0.16666667, 0.008333311, 0.00019842635, 2.783925e-6);
  const float growing = math_half_exp(x);
  return math_copysign(square < 1 ? fma(x * square, series, x) : growing - 0.25 / growing, x);
}

precise float math_tanh(float x) {
  const float square = x * x;
  const float series =
      math_polynomial(square, -0.33333284, 0.13331486, -0.053743172, 0.020649709, -0.005716203);
  const float far = fma(-2, 1 / (1 + math_activation_exp(2 * abs(x))), 1);
  return math_copysign(abs(x) < 0.625 ? fma(x * square, series, x) : far, x);
}
