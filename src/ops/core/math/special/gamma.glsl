// lgamma, digamma, trigamma and the Hurwitz zeta function.

// From this argument on, Stirling's asymptotic series are accurate enough with this many terms.
const T SPECIAL_STIRLING_FROM = 10;
const int SPECIAL_STIRLING_TERMS = BY_PRECISION(3, 8);

// The Bernoulli numbers B2, B4, ...
const T SPECIAL_BERNOULLI[] = {T(1) / 6,  T(-1) / 30,     T(1) / 42, T(-1) / 30,
                               T(5) / 66, T(-691) / 2730, T(7) / 6,  T(-3617) / 510};

// lgamma(x) less Stirling's approximation.
precise T special_stirling_error(T x) {
  const T inverse = 1 / x;
  T sum = 0;
  [[unroll]] for (int k = SPECIAL_STIRLING_TERMS; k > 0; --k) {
    sum = sum * inverse * inverse + SPECIAL_BERNOULLI[k - 1] / (2 * k * (2 * k - 1));
  }
  return sum * inverse;
}

// lgamma(2 + z), for |z| <= 1/2. The coefficient of z^k is (-1)^k (zeta(k) - 1) / k.
precise T special_lgamma_near_two(T z) {
  const T coefficients[] = {
      T(0.3224670334241132lf),     T(-0.0673523010531981lf),     T(0.020580808427784546lf),
      T(-0.007385551028673986lf),  T(0.0028905103307415234lf),   T(-0.001192753911703261lf),
      T(0.0005096695247430425lf),  T(-0.00022315475845357939lf), T(9.945751278180853e-05lf),
      T(-4.492623673813314e-05lf), T(2.050721277567069e-05lf),   T(-9.439488275268397e-06lf),
      T(4.374866789907488e-06lf),  T(-2.039215753801366e-06lf),  T(9.55141213040742e-07lf),
      T(-4.492469198764566e-07lf), T(2.1207184805554665e-07lf),  T(-1.0043224823968099e-07lf),
      T(4.7698101693639804e-08lf), T(-2.2711094608943164e-08lf), T(1.0838659214896955e-08lf),
      T(-5.183475041970047e-09lf), T(2.4836745438024785e-09lf),  T(-1.1921401405860912e-09lf),
      T(5.731367241678862e-10lf)};
  T sum = 0;
  [[unroll]] for (int i = BY_PRECISION(11, 24); i >= 0; --i)
    sum = fma(sum, z, coefficients[i]);
  return z * fma(sum, z, T(1 - 0.5772156649015329lf));
}

precise T special_lgamma_of_positive(T x) {
  if (x >= SPECIAL_STIRLING_FROM) {
    const T constant = T(0.4189385332046727lf);  // (ln(2 pi) - 1) / 2
    return (x - 0.5) * (math_log(x) - 1) + (constant + special_stirling_error(x));
  }
  const T z = x - math_round(x);
  T product = x < 1.5 ? x : 1;
  for (T factor = x - 1; factor - z >= 2; --factor) product *= factor;
  const T steps = math_log(product) + (x - z == 0 ? math_log1p(z) : 0);
  return special_lgamma_near_two(z) + (x < 1.5 ? -steps : steps);
}

// Returns pi x, reduced modulo pi.
precise T special_reduced_angle(T x) { return SPECIAL_PI * (x - math_round(x)); }

precise T special_lgamma(T x) {
  if (isinf(x)) return INFINITY;
  const T positive = special_lgamma_of_positive(x < 0 ? 1 - x : x);
  if (!(x < 0)) return positive;
  const T sine = math_sin(abs(special_reduced_angle(x)));
  return sine == 0 ? INFINITY : math_log(math_divide(SPECIAL_PI, sine)) - positive;
}

precise T special_digamma(T x) {
  if (x == 0) return math_copysign(T(INFINITY), -x);
  T steps = 0;
  if (x < 0) {
    if (x == floor(x)) return NAN;
    steps = math_divide(SPECIAL_PI, math_tan(special_reduced_angle(x)));
    x = 1 - x;
  }
  for (; x < SPECIAL_STIRLING_FROM; ++x) steps += math_divide(T(1), x);
  const T inverse = 1 / x;
  T sum = 0;
  [[unroll]] for (int k = SPECIAL_STIRLING_TERMS; k > 0; --k) {
    sum = (sum + SPECIAL_BERNOULLI[k - 1] / (2 * k)) * inverse * inverse;
  }
  return math_log(x) - (0.5 * inverse + sum) - steps;
}

// zeta(s, q) for s > 1 and q > 0: sums the first terms, and uses the Euler-Maclaurin formula for
// the rest.
precise T special_zeta_of_positive(T s, T q) {
  const int first_terms = 9;
  const T w = q + first_terms;
  T factor = s / (2 * w);
  T series = 0.5;
  [[unroll]] for (int k = 1; k <= SPECIAL_STIRLING_TERMS; ++k) {
    series += SPECIAL_BERNOULLI[k - 1] * factor;
    factor *= (s + (2 * k - 1)) / w * ((s + 2 * k) / w) / ((2 * k + 1) * (2 * k + 2));
  }
  const T power = math_pow(w, 1 - s);
  T sum = power == 0 ? 0 : power * (math_divide(T(1), s - 1) + series / w);
  [[dont_unroll]] for (int k = first_terms - 1; k >= 0; --k)
    sum += math_pow(q + k, -s);
  return sum;
}

// For a negative q, the terms below zero are taken as the difference of two zeta values, so the
// cost does not depend on how many they are.
precise T special_zeta(T s, T q) {
  if (s <= 1) return s == 1 ? INFINITY : NAN;
  if (q <= 0 && q == floor(q)) return INFINITY;
  if (q < 0 && s != floor(s)) return NAN;
  const T above = special_zeta_of_positive(s, q < 0 ? q - floor(q) : q);
  if (!(q < 0)) return above;
  const T below = special_zeta_of_positive(s, ceil(q) - q) - special_zeta_of_positive(s, 1 - q);
  return 2 * floor(0.5 * s) == s ? above + below : above - below;
}

// As in PyTorch, the angle is rounded before it is reduced, so the poles below zero are finite.
precise T special_trigamma(T x) {
  const T positive = special_zeta_of_positive(2, x < 0.5 ? 1 - x : x);
  if (!(x < 0.5)) return positive;
  const T sine = math_sin(SPECIAL_PI * x);
  return math_divide(SPECIAL_PI * SPECIAL_PI, sine * sine) - positive;
}
