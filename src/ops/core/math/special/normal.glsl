// erfcx, erfinv, and the normal distribution's ndtri and log_ndtr.

const T SPECIAL_HALF_ROOT_PI = T(0.886226925452758lf);
const T SPECIAL_ROOT_TWO = T(1.4142135623730951lf);

// e^(x^2) erfc(x).
precise T special_erfcx(T x) {
  const T asymptotic_from = 8;
  if (x < asymptotic_from) {
    const T head = math_head(x);
    return math_erfc(x) * math_exp_of_sum(head * head, (x - head) * (x + head), 0);
  }
  const T step = 0.5 / (x * x);
  T series = 1;
  [[unroll]] for (int k = BY_PRECISION(6, 18); k > 0; --k)
    series = 1 - (2 * k - 1) * step * series;
  return math_divide(series * (0.5 / SPECIAL_HALF_ROOT_PI), x);
}

precise T special_log_ndtr(T x) {
  const T t = x * (0.5 * SPECIAL_ROOT_TWO);
  if (x < -1) return math_log(0.5 * special_erfcx(-t)) - 0.5 * x * x;
  return math_log1p(-0.5 * math_erfc(t));
}

// The x at which erf is `y` and erfc is `tail`, for y >= 0, by Newton's method from a guess with
// three digits. Far out it works on the logarithm of erfc, which is nearly a parabola.
precise T special_erf_root(T y, T tail) {
  const int steps = BY_PRECISION(2, 3);
  if (y <= 0.5) {
    T x = y * SPECIAL_HALF_ROOT_PI * (1 + y * y * (0.26 + 0.175 * y * y));
    [[dont_unroll]] for (int i = 0; i < steps; ++i) {
      x -= (math_erf(x) - y) * SPECIAL_HALF_ROOT_PI * math_exp(x * x);
    }
    return x;
  }
  if (tail == 0) return INFINITY;
  const T target = math_log(tail);
  // Winitzki's approximation.
  const T logarithm = target + math_log(1 + y);
  const T middle = 4.33 + 0.5 * logarithm;
  T x = math_sqrt(math_sqrt(middle * middle - 6.8 * logarithm) - middle);
  [[dont_unroll]] for (int i = 0; i < steps; ++i) {
    const T scaled = special_erfcx(x);
    x += (math_log(scaled) - (x * x + target)) * SPECIAL_HALF_ROOT_PI * scaled;
  }
  return x;
}

precise T special_erfinv(T y) { return math_copysign(special_erf_root(abs(y), 1 - abs(y)), y); }

precise T special_ndtri(T p) {
  const T y = 2 * p - 1;
  return math_copysign(SPECIAL_ROOT_TWO * special_erf_root(abs(y), 2 * (y < 0 ? p : 1 - p)), y);
}
