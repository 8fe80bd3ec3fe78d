// Exponentials, logarithms and powers of `Complex`, whose parts are `Real`.

// Beyond this, e^x may overflow though its product with a sine does not.
#define MATH_EXP_IS_SQUARED_FROM 80

// A product in which an exact zero beats infinity and NaN, as the sine of a zero angle must.
precise Real math_strong_product(Real a, Real b) {
  const Real zero = math_copysign(Real(0), a) * math_copysign(Real(1), b);
  return a == 0 || b == 0 ? zero : a * b;
}

precise Complex math_strong_product(Complex a, Complex b) {
  return Complex(math_strong_product(a.x, b.x), math_strong_product(a.y, b.y));
}

precise Complex math_exp(Complex z) {
  const Complex turn = math_cis(z.y);
  if (isnan(turn.x) && z.x != -INFINITY) return Complex(isinf(z.x) ? z.x : NAN, NAN);
  const bool is_large = z.x > MATH_EXP_IS_SQUARED_FROM;
  const Real factor = math_exp(is_large ? 0.5 * z.x : z.x);
  const Complex result = math_strong_product(turn, Complex(factor));
  return is_large ? math_strong_product(result, Complex(factor)) : result;
}

precise Complex math_exp2(Complex z) { return math_exp(z * Real(MATH_LONG_LN2)); }

// Near zero, e^x cos y - 1 = (e^x - 1) cos y - (1 - cos y).
precise Complex math_expm1(Complex z) {
  const Complex whole = math_exp(z);
  const Real sine = math_sin(0.5 * z.y);
  const Real versine = 2 * sine * sine;
  return Complex(abs(z.x) < 1 ? math_expm1(z.x) * (1 - versine) - versine : whole.x - 1, whole.y);
}

// ln |z|.
precise Real math_log_modulus(Complex z) {
  const Complex sides = abs(z.x) > abs(z.y) ? abs(z) : abs(z.yx);
  if (sides.x > 0.5 && sides.x < 2) {
    return 0.5 * math_log1p((sides.x - 1) * (sides.x + 1) + sides.y * sides.y);
  }
  const bool is_huge = sides.x > MATH_HUGE;
  return math_log(math_abs(is_huge ? 0.5 * z : z)) + Real(is_huge) * Real(MATH_LONG_LN2);
}

Complex math_log(Complex z) { return Complex(math_log_modulus(z), math_angle(z)); }
precise Complex math_log2(Complex z) { return math_log(z) * Real(1 / MATH_LONG_LN2); }
precise Complex math_log10(Complex z) { return math_log(z) * Real(0.4342944819032518lf); }

precise Complex math_log1p(Complex z) {
  const Complex whole = math_log(Complex(1 + z.x, z.y));
  if (math_exceeds(z, 0.5)) return whole;
  return Complex(0.5 * math_log1p(z.x * (2 + z.x) + z.y * z.y), whole.y);
}

// The imaginary part stays near that of the larger term, as in PyTorch.
precise Complex math_logaddexp(Complex a, Complex b) {
  if (math_isnan(a) || math_isnan(b)) return Complex(NAN);
  const Complex larger = a.x < b.x ? b : a, smaller = a.x < b.x ? a : b;
  if (larger.x == -INFINITY) return smaller;
  const Real gap = smaller.x == larger.x ? 0 : smaller.x - larger.x;  // even of two infinities
  return larger + math_log1p(math_exp(Complex(gap, smaller.y - larger.y)));
}

Complex math_sigmoid(Complex z) { return math_reciprocal(Complex(1, 0) + math_exp(-z)); }

// What rounding takes from a * b - c * d, by Dekker's products and Knuth's sum.
precise Real math_rounding_error(Real a, Real b, Real c, Real d) {
  const Real first = a * b, second = c * d;
  const Real difference = first - second;
  const Real taken = first - difference;
  return (first - (difference + taken)) + (taken - second) - math_residual(first, a, b) +
         math_residual(second, c, d);
}

// ln z - logarithm, for the parts of math_log(z) that are large enough to have lost bits.
precise Complex math_log_error(Complex z, Complex logarithm) {
  const Real modulus = math_abs(z);
  const Complex turn = math_cis(logarithm.y);
  Real tail;
  const Real head = math_long_log(modulus, tail);
  return Complex(abs(logarithm.x) > 1 ? head - logarithm.x + tail : 0,
                 abs(logarithm.y) > 1 ? (z.y * turn.x - z.x * turn.y) / modulus : 0);
}

// e^(power ln base). The exponent's absolute error would be the result's relative one, so it is
// found and corrected to first order.
precise Complex math_pow(Complex base, Complex power) {
  if (power.x == 0 && power.y == 0) return Complex(1, 0);
  const Complex logarithm = math_log(base);
  const Complex result = math_exp(math_multiply(power, logarithm));
  const Complex error = math_multiply(power, math_log_error(base, logarithm)) +
                        Complex(math_rounding_error(power.x, logarithm.x, power.y, logarithm.y),
                                math_rounding_error(power.x, logarithm.y, -power.y, logarithm.x));
  const bool helps = abs(error.x) + abs(error.y) < 0.01 && !math_isinf(result);
  return helps ? result + math_multiply(result, error) : result;
}
