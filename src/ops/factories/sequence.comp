// arange and linspace, or with IS_EXPONENT logspace. A thread computes one element.

#if IS_EXPONENT
#include "ops/core/math/math.glsl"

// Beyond this, the powers of any base but 1 have left the range of T.
const T MAX_EXPONENT = 4e18;

// The whole part of the exponent is done by squaring, so that 10 cubed is exactly 1000.
T power_of_base(T exponent) {
  if (isnan(exponent)) return exponent;
  const T whole = math_trunc(exponent);
  T product = 1;
  T square = args.base;
  for (uint64_t bits = uint64_t(min(abs(whole), MAX_EXPONENT)); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) product *= square;
    square *= square;
  }
  if (whole < 0) product = 1 / product;
  return exponent == whole ? product : product * math_exp2((exponent - whole) * args.log2_base);
}
#endif

void main() {
  const index_t i = thread_index();
  if (i >= args.count) return;
#if HAS_RESIDUALS
  // Double-float arithmetic, for devices without float64. The step and the high and low parts of i
  // each have few significant bits, so their products are exact.
  const index_t low = i & ((1 << SPLIT_BITS) - 1);
  precise T term = args.first + args.step * T(i - low) + args.step * T(low) +
                   (args.first_residual + args.step_residual * T(i));
#else
  precise T term = i < args.from_first ? args.first + args.step * T(i)
                                       : args.last - args.step * T(args.count - 1 - i);
#endif
#if IS_EXPONENT
  store(dst, i * args.stride, power_of_base(term));
#else
  store(dst, i * args.stride, term);
#endif
}
