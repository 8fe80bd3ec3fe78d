// The product of the pivots. Its exponent is kept apart, so it cannot overflow on the way.
struct Product {
  T mantissa;
  int exponent;
};

Product normalized(T x, int exponent) {
  const int own = exponent_of(x);
  return Product(x * power_of_two(-own), exponent + own);
}

Product multiply(Product a, Product b) {
  return normalized(times(a.mantissa, b.mantissa), a.exponent + b.exponent);
}

Product with_pivot(Product product, T pivot, bool is_exchanged) {
  return multiply(product, normalized(choose(is_exchanged, -pivot, pivot), 0));
}

void store_determinant(Product product) {
  const T x = product.mantissa;
#ifdef log_modulus_DTYPE
#if T_IS_COMPLEX
  const T_REAL modulus = math_hypot(x.x, x.y);
  const T result = choose(modulus == 0, ZERO, ratio(x, modulus));
#else
  const T modulus = abs(x), result = T(int(x > 0) - int(x < 0));
#endif
  const T_REAL LN2 = T_REAL(MATH_LONG_LN2);
  store(log_modulus, batch * args.log_modulus_stride, math_log(modulus) + product.exponent * LN2);
#else
  const int exponent = clamp(product.exponent, -2 * MAX_EXPONENT, 2 * MAX_EXPONENT);
  precise T result = x * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1));
#endif
  store(determinant, batch * args.determinant_stride, result);
}
