// Orthogonal polynomials. A degree is truncated, and one that is negative or not finite gives 0.

// Higher degrees give NaN, as PyTorch's Hermite polynomials do, rather than hold up the device.
const int SPECIAL_HIGHEST_DEGREE = 50000;

// p[k + 1] = ((a + b k) p[k] - (c + d k) p[k - 1]) / (1 + e k), from p[0] = 1 and p[1] = `first`.
precise T special_recurrence(T degree, T first, T a, T b, T c, T d, T e) {
  if (!(degree > -1) || isinf(degree)) return 0;
  if (degree < 1) return 1;
  if (degree > SPECIAL_HIGHEST_DEGREE) return NAN;
  T before = 1, current = first;
  for (int k = 1; k < int(degree) && !isnan(current); ++k) {
    const T next = (a + b * k) * current - (c + d * k) * before;
    before = current;
    current = e == 0 ? next : math_divide(next, 1 + e * k);
  }
  return current;
}

// The four kinds of Chebyshev polynomial differ only in that of degree 1, slope * x + offset.
precise T special_chebyshev(T x, T degree, T slope, T offset) {
  return special_recurrence(degree, slope * x + offset, x + x, 0, 1, 0, 0);
}

// `scale` is 2 for the physicists' Hermite polynomials, and 1 for the probabilists'.
precise T special_hermite(T x, T degree, T scale) {
  if (floor(degree) > BY_PRECISION(128, 512) && !isinf(degree)) return NAN;
  return special_recurrence(degree, scale * x, scale * x, 0, 0, scale, 0);
}

precise T special_laguerre(T x, T degree) {
  return special_recurrence(degree, 1 - x, 1 - x, 2, 0, 1, 1);
}

precise T special_legendre(T x, T degree) {
  return special_recurrence(degree, x, x, x + x, 0, 1, 1);
}
