// erf, erfc and the normal CDF in float32.

// erfc(x) for an x that is not negative. Both e^(x^2) (1 + 2x) erfc(x), which the series gives, and
// its variable stay near 1 over the whole range.
precise float math_erfc_of_positive(float x) {
  const float underflows_at = 10.1;
  const float t = (x - 2) / (x + 2);
  const float high = math_polynomial(t, 0.0013080111, -0.0012379249, -0.00040254934);
  const float middle = math_polynomial(t, -0.054205716, -0.008053633, 0.008638093, high);
  const float series = math_polynomial(t, 0.2769784, -0.092763826, -0.16603139, 0.16405348, middle);
  const float head = math_head(x);
  const float gaussian = math_exp_of_sum(-head * head, (head - x) * (head + x), 0);
  return x > underflows_at ? 0 : math_divide(fma(gaussian, series, gaussian), fma(2, x, 1));
}

// erf(x) / x - 1, for |x| <= 1.
precise float math_erf_series(float x) {
  const float square = x * x;
  const float high = math_polynomial(square, 0.005190734, -0.00080307614, 7.920368e-5);
  return math_polynomial(square, 0.12837917, -0.3761263, 0.11283618, -0.026855126, high);
}

precise float math_erf(float x) {
  return abs(x) <= 1 ? fma(x, math_erf_series(x), x)
                     : math_copysign(1 - math_erfc_of_positive(abs(x)), x);
}

precise float math_erfc(float x) {
  if (abs(x) <= 0.5) return fma(-x, math_erf_series(x), 1 - x);
  const float tail = math_erfc_of_positive(abs(x));
  return x < 0 ? 2 - tail : tail;
}

// The series gives the logarithm of the normal distribution's tail. Its error is small beside 1,
// like that of the usual 1 + erf.
precise float math_normal_cdf(float x) {
  const float z = abs(x);
  const float high = math_polynomial(z, -0.00029553784, -0.0001152266, 2.3499491e-5, -1.4419509e-6);
  const float series = math_polynomial(z, -1.1511079, -0.4591773, -0.052609466, 0.0072507784, high);
  const float tail = z < 6 ? exp2(fma(z, series, -1)) : 0;
  return x < 0 ? tail : 1 - tail;
}
