// The regularised incomplete gamma functions, P(a, x) and Q = 1 - P. It builds on gamma.glsl.

// Near x = a, a series takes about sqrt(a) steps. Beyond this `a`, Temme's expansion replaces it.
const T SPECIAL_TEMME_FROM = BY_PRECISION(1e3, 1e5);
const int SPECIAL_MAX_GAMMA_STEPS = 4000;

// u - ln(1 + u), for u = x / a - 1, without the cancellation.
precise T special_gamma_distance(T a, T x) {
  const T u = math_divide(x - a, a);
  if (abs(u) > 0.5) return u - math_log(math_divide(x, a));
  const T s = math_divide(u, 2 + u);
  T series = 0;
  [[unroll]] for (int k = BY_PRECISION(7, 16); k > 0; --k) {
    series = (series + T(2) / (2 * k + 1)) * (s * s);
  }
  return s * (u - series);
}

// x^a e^-x / gamma(a + 1).
precise T special_gamma_weight(T a, T x) {
  if (a < SPECIAL_STIRLING_FROM) {
    return math_exp(a * math_log(x) - x - special_lgamma_of_positive(a + 1));
  }
  const T exponent = a * special_gamma_distance(a, x) + special_stirling_error(a);
  return math_exp(-exponent) * math_rsqrt(2 * SPECIAL_PI * a);
}

// The power series for P divided by special_gamma_weight, for x < a + 1.
precise T special_gamma_series(T a, T x) {
  T sum = 1, term = 1;
  for (int k = 1; k < SPECIAL_MAX_GAMMA_STEPS && term > 0.1 * SPECIAL_EPSILON * sum; ++k) {
    term *= x / (a + k);
    sum += term;
  }
  return sum;
}

// Q divided by special_gamma_weight, for x >= a + 1: Legendre's continued fraction, summed by
// Steed's method.
precise T special_gamma_fraction(T a, T x) {
  T denominator = x - a + 1;
  T ratio = 1 / denominator;
  T term = ratio, sum = ratio;
  for (int k = 1; k < SPECIAL_MAX_GAMMA_STEPS && abs(term) > 0.1 * SPECIAL_EPSILON * sum; ++k) {
    denominator += 2;
    const T pull = k * (k - a) * ratio;
    ratio = 1 / (denominator - pull);
    term *= pull * ratio;
    sum += term;
  }
  return a * sum;
}

// Temme's uniform expansion in 1 / a. Its coefficients are Taylor series in `eta`, and matter only
// where that is small.
precise T special_gamma_expansion(T a, T x, bool is_upper) {
  const T distance = special_gamma_distance(a, x);
  const T root = math_copysign(math_sqrt(a * distance), x - a);
  const T eta = math_copysign(min(math_sqrt(2 * distance), T(1)), x - a);
  const T high = T(1) / 864 + eta * (T(1) / 2835 - eta * (T(139) / 777600));
  const T first = T(-1) / 3 + eta * (T(1) / 12 + eta * (T(-2) / 135 + eta * high));
  const T second = T(-1) / 540 + eta * (T(-1) / 288 + eta * (T(1) / 378));
  const T rest = math_exp(-a * distance) * math_rsqrt(2 * SPECIAL_PI * a) * (first + second / a);
  return 0.5 * math_erfc(is_upper ? root : -root) + (is_upper ? rest : -rest);
}

precise T special_incomplete_gamma(T a, T x, bool is_upper) {
  if (a < 0 || x < 0 || (a == x && (a == 0 || isinf(a)))) return NAN;
  if (a == 0) return isnan(x) ? NAN : T(!is_upper);
  if (x == 0 || isinf(a)) return T(is_upper);
  if (isinf(x)) return T(!is_upper);
  if (a > SPECIAL_TEMME_FROM) return special_gamma_expansion(a, x, is_upper);
  const bool is_beyond = x >= a + 1;
  const T part = special_gamma_weight(a, x) *
                 (is_beyond ? special_gamma_fraction(a, x) : special_gamma_series(a, x));
  const T bounded = part > 1 ? 1 : part;
  return is_beyond == is_upper ? bounded : 1 - bounded;
}
