// A step of the reduction to bidiagonal form. It applies the last reflector u from the right, as
// A - y u^H, makes the next from the first column that is left, and multiplies A^H by that. It
// stores A^H, so that the steps for rows and for columns are alike. See reflector.glsl.
// The reflector whose 1 is in row i is stored as column i.
#include "ops/linalg/spectral/householder/reflector.glsl"

index_t first_column;  // of this matrix, among those of the batch

index_t at(uint row, uint column) { return (first_column + column) * args.stride + row; }
index_t in_reflectors(uint row, uint column) {
  return (first_column + column) * uint(args.n) + row;
}

// The odd steps' reflectors are stored as their conjugates.
T as_stored(T x) { return args.step % 2 == 1 ? conjugate(x) : x; }

// An element of u^H. The last step stored u the other way from this one.
T factor_of(uint column) {
  return as_stored(load(last_reflectors, in_reflectors(column, args.step / 2)));
}

void main() {
  const uint n = args.n, pivot = args.step / 2, head_row = (args.step + 1) / 2;
  index_t matrix = group_index();
  const uint group = uint(take_remainder(matrix, args.groups));
  const uint first = (args.skipped_groups + group) * COLUMNS;
  first_column = matrix * n;

  // Each of the first threads finishes one column. What that needs is loaded before the barrier,
  // so that the latencies overlap.
  const uint own = clamp(first + local_index() % COLUMNS, pivot, n - 1);
  const uint own_row = max(own, head_row);
  const T head_y = load(last_product, first_column + head_row);
  const T head = load(a, at(head_row, pivot)) - head_y;
  const T own_top = load(a, at(head_row, own)) - times(head_y, factor_of(own));
  const T own_tail = load(a, at(own_row, pivot)) - load(last_product, first_column + own_row);

  // A column outside what is left repeats one inside, and is stored where nothing reads it.
  T factors[COLUMNS], sums[COLUMNS];
  UNROLLED(i, COLUMNS) {
    factors[i] = factor_of(clamp(first + i, pivot, n - 1));
    sums[i] = T(0);
  }
  T_REAL tail_squares = 0;
  for (uint row = head_row + local_index(); row < n; row += THREADS) {
    T x[COLUMNS];
    UNROLLED(i, COLUMNS) x[i] = load(a, at(row, clamp(first + i, pivot, n - 1)));
    const T y = load(last_product, first_column + row);
    const T below = load(a, at(row, pivot)) - y;
    const T tail = row == head_row ? T(0) : below;
    tail_squares += squared_modulus(tail);
    UNROLLED(i, COLUMNS) {
      x[i] = conjugate(x[i] - times(y, factors[i]));
      sums[i] += times(x[i], tail);
    }
    store_vector(adjoint, at(first, row), x);
  }
  UNROLLED(i, COLUMNS) contribute(i, sums[i]);
  contribute(TAIL_SQUARES, from_real(tail_squares));
  barrier();

  if (local_index() >= COLUMNS) return;
  const Reflector next = reflector_for(head, real_part(total(TAIL_SQUARES)));
  if (group == 0 && local_index() == 0) {
    store(tau, first_column + head_row, as_stored(next.tau));
    store(off_diagonal, 2 * first_column + uint(args.step), next.beta);
  }
  if (own != first + local_index() || own == pivot) return;
  store(product, first_column + own,
        times(next.tau, conjugate(own_top) + times(total(local_index()), next.scale)));
  if (own > head_row) {
    store(reflectors, in_reflectors(own, head_row), as_stored(times(own_tail, next.scale)));
  }
}
