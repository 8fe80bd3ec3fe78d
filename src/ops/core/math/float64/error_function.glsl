// The error function and its complement in float64.

// erfc(x) for an x that is not negative. The series gives e^(x^2) (1 + 2x) erfc(x) - 1.
precise double math_erfc_of_positive(double x) {
  const double underflows_at = 27.5;
  const double coefficients[] = {
      0.2329951186255525lf,      -0.1396211168405629lf,     0.01537965210262074lf,
      0.06809705425473732lf,     -0.10103906603635213lf,    0.09373283499679412lf,
      -0.06633036581152939lf,    0.03716751556249286lf,     -0.016197734059115006lf,
      0.005031969755895426lf,    -0.00075777334141333lf,    -0.00019925550755614952lf,
      0.000150622243948303lf,    -2.4403169244974074e-05lf, -1.1224789135154701e-05lf,
      5.7178872846321855e-06lf,  3.0135049944875397e-07lf,  -8.351619688696847e-07lf,
      6.270727157198311e-08lf,   1.1534943745754157e-07lf,  -7.71541861441783e-09lf,
      -1.3670989863347383e-08lf, -1.8206098680308682e-09lf};
  const double t = math_divide(x - 4, x + 4);
  double series = 0;
  UNROLLED(i, coefficients.length()) {
    series = fma(series, t, coefficients[coefficients.length() - 1 - i]);
  }
  const double head = math_head(x);
  const double gaussian = math_exp_of_sum(-head * head, (head - x) * (head + x), 0);
  return x > underflows_at ? 0 : math_divide(fma(gaussian, series, gaussian), fma(2, x, 1));
}

// erf(x) for |x| <= 1/2.
precise double math_erf_of_small(double x) {
  const uint terms = 12;
  const double excess = 0.1283791670955126lf;  // 2 / sqrt(pi) - 1
  double series = 0;
  UNROLLED(i, terms) {
    const double n = terms - i;
    series = (series + 1 / (2 * n + 1)) * (x * x) * (-1 / n);
  }
  return fma(x, fma(series, 1 + excess, excess), x);
}

precise double math_erf(double x) {
  return abs(x) <= 0.5 ? math_erf_of_small(x) : math_copysign(1 - math_erfc_of_positive(abs(x)), x);
}

precise double math_erfc(double x) {
  if (abs(x) <= 0.5) return 1 - math_erf_of_small(x);
  const double tail = math_erfc_of_positive(abs(x));
  return x < 0 ? 2 - tail : tail;
}

precise double math_normal_cdf(double x) { return 0.5 * math_erfc(-0.7071067811865476lf * x); }
