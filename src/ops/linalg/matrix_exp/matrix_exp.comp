// The exponential of a small matrix. A team keeps it in shared memory, and a thread has one
// element.
#include "ops/linalg/core/team.glsl"

shared T factors[THREADS], partial[THREADS];
shared int most_squarings;

uint row, column;

// This thread's element of `left` times `factors`.
T times_factors(T left) {
  partial[local_index()] = left;
  barrier();
  T sum = ZERO;
  UNROLLED(k, WIDTH) {
    sum += times(partial[team * TEAM + row * WIDTH + k], factors[team * TEAM + k * WIDTH + column]);
  }
  barrier();
  return sum;
}

// The 1-norm of `factors`, or infinity if it is NaN.
T_REAL find_norm() {
  T_REAL sum = 0, norm = 0;
  UNROLLED(k, WIDTH) sum += taxicab(factors[team * TEAM + k * WIDTH + column]);
  partial[local_index()] = T_FROM(isnan(sum) ? T_REAL(INFINITY) : sum);
  barrier();
  UNROLLED(k, WIDTH) norm = max(norm, real_part(partial[team * TEAM + k]));
  barrier();
  return norm;
}

void main() {
  find_task();
  row = member / WIDTH;
  column = member % WIDTH;
  const bool is_inside = row < args.rows && column < args.rows;
  T x = is_inside ? T(load(src, AT(src, row, column))) : ZERO;
  factors[local_index()] = x;
  if (local_index() == 0) most_squarings = 0;
  barrier();

  const T_REAL norm = find_norm();
  const int squarings = isinf(norm) ? 0 : max(exponent_of(norm), 0);
  if (member == 0) atomicMax(most_squarings, squarings);
  factors[local_index()] = x * power_of_two(-squarings);

  const T identity = choose(row == column && is_inside, ONE, ZERO);
  x = identity;
  [[dont_unroll]] for (int term = DEGREE; term > 0; --term) {
    x = identity + ratio(times_factors(x), T_REAL(term));
  }
  const int rounds = most_squarings;
  [[dont_unroll]] for (int i = 0; i < rounds; ++i) {
    factors[local_index()] = x;
    x = choose(i < squarings && is_inside, times_factors(x), x);
  }
  if (has_task && is_inside) store(dst, AT(dst, row, column), choose(isinf(norm), T(NAN), x));
}
