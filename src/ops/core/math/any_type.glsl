// Math functions for any compute type T, integer or floating-point. Integers never pass through
// float.

#if T_IS_FLOAT
bool math_isnan(T x) { return isnan(x); }
bool math_isinf(T x) { return isinf(x); }
T math_abs(T x) { return abs(x); }
T math_floor(T x) { return floor(x); }
T math_ceil(T x) { return ceil(x); }

#ifdef T_IS_float64
// These are built from floor, because lavapipe's own are wrong in float64 on processors without
// AVX-512.
T math_trunc(T x) { return math_copysign(floor(abs(x)), x); }

precise T math_round(T x) {
  const T below = floor(abs(x));
  const T excess = abs(x) - below;
  const bool is_odd = 2 * floor(0.5 * below) != below;
  return math_copysign(excess > 0.5 || (excess == 0.5 && is_odd) ? below + 1 : below, x);
}
#else
T math_trunc(T x) { return trunc(x); }
T math_round(T x) { return roundEven(x); }
#endif

T math_trunc_divide(T a, T b) { return math_trunc(math_divide(a, b)); }
#else
#undef MATH_UNSIGNED
#undef MATH_INTEGER_BITS
#if defined(T_IS_int64) || defined(T_IS_uint64)
#define MATH_UNSIGNED uint64_t
#define MATH_INTEGER_BITS 64
#else
#define MATH_UNSIGNED uint
#define MATH_INTEGER_BITS 32
#endif

bool math_isnan(T x) { return false; }
bool math_isinf(T x) { return false; }
bool math_signbit(T x) { return x < 0; }
T math_abs(T x) { return x < 0 ? -x : x; }
T math_floor(T x) { return x; }
T math_ceil(T x) { return x; }
T math_trunc(T x) { return x; }
T math_round(T x) { return x; }

// Divides magnitudes, since signed division can trap or be undefined. Division by zero gives zero.
T math_trunc_divide(T a, T b) {
  if (b == 0) return T(0);
  const T magnitude = T(MATH_UNSIGNED(math_abs(a)) / MATH_UNSIGNED(math_abs(b)));
  return (a < 0) != (b < 0) ? -magnitude : magnitude;
}

T math_fmod(T a, T b) { return a - math_trunc_divide(a, b) * b; }

T math_floor_divide(T a, T b) {
  const T whole = math_trunc_divide(a, b);
  return b != 0 && whole * b != a && (a < 0) != (b < 0) ? whole - 1 : whole;
}

T math_remainder(T a, T b) { return a - math_floor_divide(a, b) * b; }

T math_pow(T base, T power) {
  // A negative power truncates to zero, unless the base is 1 or -1, where the power's parity
  // decides.
  if (power < 0) return math_abs(base) != 1 ? T(0) : (power & 1) != 0 ? base : T(1);
  T result = T(1);
  for (; power != 0; power >>= 1) {
    if ((power & 1) != 0) result *= base;
    base *= base;
  }
  return result;
}

T math_complement(T x) {
#ifdef COMPUTES_bool
  return 1 - x;
#else
  return ~x;
#endif
}

// A negative count, like one too large, shifts every bit out.
T math_shift_left(T x, T count) {
  return MATH_UNSIGNED(count) < MATH_INTEGER_BITS ? x << count : T(0);
}

T math_shift_right(T x, T count) {
  return MATH_UNSIGNED(count) < MATH_INTEGER_BITS ? x >> count : -T(x < 0);
}
#endif

// For shaders that also serve complex numbers, whose product is not `*`.
precise T math_multiply(T a, T b) { return a * b; }

// These propagate a NaN from either operand.
T math_maximum(T a, T b) { return a > b || math_isnan(a) ? a : b; }
T math_minimum(T a, T b) { return a < b || math_isnan(a) ? a : b; }
