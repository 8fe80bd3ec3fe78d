// gcd, lcm and nextafter, which all work on integers.

T special_gcd(T a, T b) {
  MATH_UNSIGNED divisor = MATH_UNSIGNED(math_abs(a));
  for (MATH_UNSIGNED rest = MATH_UNSIGNED(math_abs(b)); rest != 0;) {
    const MATH_UNSIGNED dividend = divisor;
    divisor = rest;
    rest = dividend % divisor;
  }
  return T(divisor);
}

T special_lcm(T a, T b) { return math_abs(math_trunc_divide(a, special_gcd(a, b)) * b); }

// nextafter, on a float's sign-extended bits. `mask` has every bit set but the sign, and so also
// serves as the NaN.
T special_next_bits(T from, T to, T mask, T infinity) {
  const T from_size = from & mask, to_size = to & mask;
  if (from_size > infinity || to_size > infinity) return mask;
  if (from == to || (from_size | to_size) == 0) return to;
  if (from_size == 0) return to & ~mask | 1;
  return (from < 0) == (to < 0) && to_size > from_size ? from + 1 : from - 1;
}
