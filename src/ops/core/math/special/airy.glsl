// The Airy function Ai. Throughout, zeta is 2/3 |x|^(3/2).

// Follows y'' = x y from 0, with a Taylor series for each of a few steps. One series would cancel.
precise T special_airy_near(T x) {
  const int steps = 8;
  const T step = x / steps;
  T value = T(0.3550280538878172lf), slope = T(-0.2588194037928068lf) * step;
  for (int done = 0; done < steps; ++done) {
    T before = 0, term = value, next = slope;
    T value_change = slope, slope_change = 0;
    for (int k = 2; k < BY_PRECISION(18, 32); ++k) {
      const T scaled = (T(done) * term + before) * step * step * step;
      before = term;
      term = next;
      next = scaled / T(k * (k - 1));
      value_change += next;
      slope_change += T(k) * next;
    }
    value += value_change;
    slope += slope_change;
  }
  return value;
}

// For a positive x, from the Bessel function K of order 1/3, whose integral is summed by the
// trapezoidal rule.
precise T special_airy_decaying(T x, T zeta) {
  const T step = BY_PRECISION(0.375, 0.1875) * min(2.5 * math_rsqrt(zeta), T(1));
  T sum = 0.5, term = 1;
  for (int k = 1; term > SPECIAL_EPSILON * sum; ++k) {
    const T half_sinh = math_sinh(0.5 * step * k);
    term = math_exp(-2 * (zeta * half_sinh) * half_sinh) * math_cosh(step * k / 3);
    sum += term;
  }
  return step * sum * math_sqrt(x / 3) / SPECIAL_PI * math_exp(-zeta);
}

// The asymptotic series for a large negative x.
precise T special_airy_oscillating(T x, T zeta) {
  const T inverse = 1 / zeta;
  T p = 1, q = 0;
  [[unroll]] for (int k = BY_PRECISION(10, 24); k > 0; --k) {
    const T ratio = T((6 * k - 5) * (6 * k - 1)) / (72 * k) * inverse;
    const T next = 1 - q * ratio;
    q = p * ratio;
    p = next;
  }
  const T sine = math_sin(zeta), cosine = math_cos(zeta);
  return math_rsqrt(2 * SPECIAL_PI * math_sqrt(-x)) * (p * (sine + cosine) + q * (sine - cosine));
}

// As in PyTorch, both infinities give NaN.
precise T special_airy_ai(T x) {
  if (isnan(x) || isinf(x)) return NAN;
  if (x > 110) return 0;
  const T zeta = math_divide(2 * abs(x) * math_sqrt(abs(x)), T(3));
  if (x > 0.5) return special_airy_decaying(x, zeta);
  return zeta < BY_PRECISION(10, 20) ? special_airy_near(x) : special_airy_oscillating(x, zeta);
}
