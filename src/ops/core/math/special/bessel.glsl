// Bessel functions of order 0 and 1.

// From this argument on, Hankel's asymptotic series are accurate enough with this many terms.
const T SPECIAL_HANKEL_FROM = BY_PRECISION(10, 20);
const int SPECIAL_HANKEL_TERMS = BY_PRECISION(10, 24);

precise T special_sinc(T angle) { return angle == 0 ? 1 : math_divide(math_sin(angle), angle); }

// Term k of those series, divided by the one before and multiplied by x.
T special_hankel_ratio(int order, int k) {
  return T(4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k);
}

// The modified Bessel function I(x), or if `is_scaled`, e^-|x| I(x).
precise T special_bessel_i(int order, T x, bool is_scaled) {
  const T size = abs(x);
  const bool is_near = size < SPECIAL_HANKEL_FROM;
  T sum = 1;
  if (is_near) {
    [[unroll]] for (int k = BY_PRECISION(18, 36); k > 0; --k) {
      sum = 1 + sum * size * (0.25 / T(k * (k + order))) * size;
    }
    if (order == 1) sum *= 0.5 * size;
  } else {
    const T inverse = 1 / size;
    [[unroll]] for (int k = SPECIAL_HANKEL_TERMS; k > 0; --k) {
      sum = 1 - sum * special_hankel_ratio(order, k) * inverse;
    }
    sum *= math_rsqrt(size) * T(0.3989422804014327lf);  // 1 / sqrt(2 pi)
  }
  if (is_near == is_scaled) sum *= math_exp(is_scaled ? -size : size);
  return order == 1 && x < 0 ? -sum : sum;
}

// e^x K(x) is the integral of e^(x - x cosh t) cosh(order t) over t > 0, on which the trapezoidal
// rule converges geometrically.
precise T special_scaled_bessel_k(int order, T x) {
  if (!(x >= 0)) return NAN;
  if (isinf(x)) return 0;
  if (x < SPECIAL_EPSILON) {
    return order == 0 ? T(MATH_LONG_LN2) - SPECIAL_EULER - math_log(x) : math_divide(T(1), abs(x));
  }
  const T step = BY_PRECISION(0.375, 0.1875) * min(2.5 * math_rsqrt(x), T(1));
  T sum = 0.5, term = 1;
  for (int k = 1; term > SPECIAL_EPSILON * sum; ++k) {
    const T half_sinh = math_sinh(0.5 * step * k);
    term = math_exp(-2 * (x * half_sinh) * half_sinh) * (1 + 2 * order * half_sinh * half_sinh);
    sum += term;
  }
  return step * sum;
}

struct SpecialBessel {
  T j;
  T y;
};

// Miller's backward recurrence, on J_k(x) k! / (x/2)^k so that nothing overflows. The even orders
// sum to 1, which sets the scale, and Neumann's series in the same terms gives Y.
precise SpecialBessel special_bessel_near(int order, T x) {
  const T h = 0.5 * x;
  T current = 1, above = 0, even_sum = 0, neumann = 0;
  for (int k = BY_PRECISION(28, 54); k > 0; --k) {
    const int pair = k / 2;
    const T weight = order == 0 ? T(4) / k : T(k) / max(pair * (pair + 1), 1);
    if ((k & 1) == 0) even_sum += 2 * current;
    if ((k & 1) == order && pair > 0) neumann += ((pair & 1) == 0 ? weight : -weight) * current;
    even_sum *= h / k;
    neumann *= h / k;
    const T below = current - above * (h / k) * (h / (k + 1));
    above = current;
    current = below;
  }
  const T scale = current + even_sum;
  const T j = order == 0 ? current : above * h;
  const T y =
      (math_log(h) + (SPECIAL_EULER - order)) * j - neumann - (order == 0 ? 0 : current / x);
  return SpecialBessel(math_divide(j, scale), x == 0 ? -INFINITY : 2 / SPECIAL_PI * y / scale);
}

precise SpecialBessel special_bessel_far(int order, T x) {
  const T inverse = 1 / x;
  T p = 1, q = 0;
  [[unroll]] for (int k = SPECIAL_HANKEL_TERMS; k > 0; --k) {
    const T ratio = special_hankel_ratio(order, k) * inverse;
    const T next = 1 - q * ratio;
    q = p * ratio;
    p = next;
  }
  // sqrt(2) times the cosine and sine of x - pi/4 - order pi/2.
  const T sum = math_sin(x) + math_cos(x), difference = math_sin(x) - math_cos(x);
  const T cosine = order == 0 ? sum : difference, sine = order == 0 ? difference : -sum;
  const T amplitude = math_rsqrt(SPECIAL_PI * x);
  return SpecialBessel(amplitude * (p * cosine - q * sine), amplitude * (p * sine + q * cosine));
}

SpecialBessel special_bessel(int order, T x) {
  const SpecialBessel both = abs(x) < SPECIAL_HANKEL_FROM ? special_bessel_near(order, abs(x))
                                                          : special_bessel_far(order, abs(x));
  return SpecialBessel(order == 1 && x < 0 ? -both.j : both.j, x < 0 ? NAN : both.y);
}
