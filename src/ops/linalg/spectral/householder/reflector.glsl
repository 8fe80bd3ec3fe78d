// What the two reductions share. A workgroup takes COLUMNS columns, and its threads share out the
// rows. Every workgroup works out the step's reflector for itself, so that none waits for another.
// It multiplies its columns by the reflector's tail before it knows the tail's scale.
#include "ops/linalg/spectral/precision.glsl"

// The workgroup's sums: one for each column, and these.
const uint TAIL_SQUARES = COLUMNS;
const uint QUADRATIC_FORM = COLUMNS + 1;

#if SUBGROUP_SIZE
const uint PARTS = THREADS / SUBGROUP_SIZE;
#else
const uint PARTS = THREADS;
#endif

shared T partial_sums[(COLUMNS + 2) * PARTS];

// Every thread must contribute, and a barrier must come before total().
void contribute(uint sum, T x) {
#if SUBGROUP_SIZE
  x = subgroupAdd(x);
  if (subgroupElect()) partial_sums[sum * PARTS + gl_SubgroupID] = x;
#else
  partial_sums[sum * PARTS + local_index()] = x;
#endif
}

T total(uint sum) {
  T result = T(0);
  for (uint part = 0; part < PARTS; ++part) result += partial_sums[sum * PARTS + part];
  return result;
}

// H = I - tau v v^H, with v = (1, scale * tail), for which H^H (head, tail) = (beta, 0).
struct Reflector {
  T tau;
  T scale;
  T_REAL beta;
};

Reflector reflector_for(T head, T_REAL tail_squares) {
  // Smaller squares may have lost digits to underflow, and are far below rounding errors.
  const T_REAL negligible = EPSILON * EPSILON * EPSILON * EPSILON;
  if (tail_squares + imaginary_part(head) * imaginary_part(head) < negligible) {
    return Reflector(T(0), T(0), real_part(head));
  }
  const T_REAL norm = math_sqrt(squared_modulus(head) + tail_squares);
  const T_REAL beta = real_part(head) < 0 ? norm : -norm;
  const T pivot = head - from_real(beta);
#if T_IS_COMPLEX
  const T_REAL square = squared_modulus(pivot);
  return Reflector(-T(math_divide(pivot.x, beta), math_divide(pivot.y, beta)),
                   T(math_divide(pivot.x, square), -math_divide(pivot.y, square)), beta);
#else
  return Reflector(-math_divide(pivot, beta), math_divide(ONE, pivot), beta);
#endif
}
