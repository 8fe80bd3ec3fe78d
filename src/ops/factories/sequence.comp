// Evenly spaced numbers, or a base raised to them. A thread makes one.

#if IS_EXPONENT
#include "ops/math/math.glsl"

#ifdef T_IS_float64
const T LN_2 = 0.6931471805599453094lf;
const uint SERIES_TERMS = 14;
#else
const T LN_2 = 0.6931471806;
const uint SERIES_TERMS = 8;
#endif

// Beyond this, the powers of any base but 1 have left the range of T.
const T LARGEST_EXPONENT = 4e18;

// GLSL has no exp2 for double.
T power_of_two(T exponent) {
  if (isnan(exponent) || isinf(exponent)) return exponent < 0 ? T(0) : exponent;
  const T whole = math_trunc(exponent + sign(exponent) / 2);
  const T rest = (exponent - whole) * LN_2;
  T sum = 1;
  UNROLLED(term, SERIES_TERMS) sum = 1 + sum * rest / (SERIES_TERMS - term);
  return ldexp(sum, int(whole));
}

// The whole part of the exponent is done by squaring, so that 10 cubed is exactly 1000.
T power_of_base(T exponent) {
  if (isnan(exponent)) return exponent;
  const T whole = math_trunc(exponent);
  T product = 1;
  T square = args.base;
  for (uint64_t bits = uint64_t(min(abs(whole), LARGEST_EXPONENT)); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) product *= square;
    square *= square;
  }
  if (whole < 0) product = 1 / product;
  return exponent == whole ? product : product * power_of_two((exponent - whole) * args.log2_base);
}
#endif

void main() {
  const index_t i = thread_index();
  if (i >= args.count) return;
  precise T term = i < args.from_first ? args.first + args.step * T(i)
                                       : args.last - args.step * T(args.count - 1 - i);
#if IS_EXPONENT
  store(dst, i * args.stride, power_of_base(term));
#else
  store(dst, i * args.stride, term);
#endif
}
