// Activation functions. All saturate without passing through NaN.

// Where a kernel computes for a 16-bit dtype, the built-in is exact enough, and its speed is what
// keeps the kernel bound by memory.
precise float math_activation_exp(float x) {
#if defined(COMPUTES_float16) || defined(COMPUTES_bfloat16)
  return exp2(x * MATH_LOG2_E);
#else
  return math_exp(x);
#endif
}

precise float math_sigmoid(float x) { return 1 / (1 + math_activation_exp(-x)); }

precise float math_tanh(float x) {
  const float square = x * x;
  const float series =
      math_polynomial(square, -0.33333284, 0.13331486, -0.053743172, 0.020649709, -0.005716203);
  const float far = fma(-2, math_sigmoid(-2 * abs(x)), 1);
  return math_copysign(abs(x) < 0.625 ? fma(x * square, series, x) : far, x);
}

precise float math_hardsigmoid(float x) { return x <= -3 ? 0 : x >= 3 ? 1 : (x + 3) * (1.0 / 6); }

precise float math_softplus(float x) {
  return (x > 0 ? x : 0) + math_log1p(math_activation_exp(-abs(x)));
}

// x tanh(softplus(x)), with the logarithm cancelled.
precise float math_mish(float x) {
  const float power = math_activation_exp(x);
  const float excess = power * (power + 2);
  return x > 20 ? x : x * (excess / (excess + 2));
}

// The series gives the logarithm of the normal distribution's tail. Its error is small beside 1,
// like that of the usual 1 + erf.
precise float math_gelu(float x) {
  const float z = abs(x);
  const float high = math_polynomial(z, -0.00029553784, -0.0001152266, 2.3499491e-5, -1.4419509e-6);
  const float series = math_polynomial(z, -1.1511079, -0.4591773, -0.052609466, 0.0072507784, high);
  const float tail = z < 6 ? exp2(fma(z, series, -1)) : 0;
  return x * (x < 0 ? tail : 1 - tail);
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
precise float math_gelu_tanh(float x) {
  const float slope = 1.5957691216057308;  // 2 sqrt(2 / pi)
  return x * math_sigmoid(x * fma(x * x, 0.044715 * slope, slope));
}
