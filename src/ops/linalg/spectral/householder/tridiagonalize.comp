// Step k of the reduction to tridiagonal form. It applies the last reflector v from both sides, as
// A - v w^H - w v^H, makes the next from column k, and multiplies A by that. See reflector.glsl.
// The reflector whose 1 is in row i is stored as column i.
#include "ops/linalg/spectral/householder/reflector.glsl"

index_t first_column;  // of this matrix, among those of the batch
T last_tau;
T_REAL correction;

index_t at(uint row, uint column) { return (first_column + column) * uint(args.n) + row; }

// A row's elements of v and of A v, which later becomes w.
struct Update {
  T v;
  T w;
};

Update load_update(uint row) {
  const T v = load(reflectors, at(row, args.k));
  return Update(row == args.k ? from_real(1) : v, load(last_product, first_column + row));
}

Update finished(Update loaded) {
  return Update(loaded.v, times(last_tau, loaded.w) - correction * loaded.v);
}

T updated(T x, Update row, Update column) {
  return x - (times(row.v, conjugate(column.w)) + times(row.w, conjugate(column.v)));
}

void main() {
  const uint n = args.n, k = args.k;
  index_t matrix = group_index();
  const uint first = k + 1 + uint(take_remainder(matrix, args.groups)) * COLUMNS;
  first_column = matrix * n;

  // Whatever does not depend on a sum is loaded before the first, so that the latencies overlap.
  // Each of the first threads finishes one column, whose element in the head's row is its own.
  const uint head_row = min(k + 1, n - 1);
  const uint own = min(first + local_index() % COLUMNS, n - 1);
  const bool finishes = local_index() < COLUMNS && first + local_index() < n;
  last_tau = load(tau, first_column + k);
  Update of_pivot = load_update(k), of_head = load_update(head_row), of_own = load_update(own);
  const T corner = load(a, at(k, k)), head = load(a, at(head_row, k));
  const T own_tail = load(a, at(own, k));
  const T own_top = finishes ? load(a, at(head_row, own)) : T(0);
  Update of_columns[COLUMNS];
  UNROLLED(i, COLUMNS) of_columns[i] = load_update(min(first + i, n - 1));

  T form = T(0);
  for (uint row = k + local_index(); row < n; row += THREADS) {
    const Update loaded = load_update(row);
    form += times(conjugate(loaded.v), loaded.w);
  }
  contribute(QUADRATIC_FORM, form);
  barrier();
  correction = squared_modulus(last_tau) * real_part(total(QUADRATIC_FORM)) / 2;
  of_pivot = finished(of_pivot);

  T sums[COLUMNS];
  UNROLLED(i, COLUMNS) {
    of_columns[i] = finished(of_columns[i]);
    sums[i] = T(0);
  }
  T_REAL tail_squares = 0;
  for (uint row = k + 2 + local_index(); row < n; row += THREADS) {
    T x[COLUMNS];
    UNROLLED(i, COLUMNS) x[i] = load(a, at(row, min(first + i, n - 1)));
    const Update of_row = finished(load_update(row));
    const T tail = updated(load(a, at(row, k)), of_row, of_pivot);
    tail_squares += squared_modulus(tail);
    UNROLLED(i, COLUMNS) {
      x[i] = updated(x[i], of_row, of_columns[i]);
      sums[i] += times(conjugate(x[i]), tail);
    }
    UNROLLED(i, COLUMNS) {
      if (first + i < n) store(a, at(row, first + i), x[i]);
    }
  }
  UNROLLED(i, COLUMNS) contribute(i, sums[i]);
  contribute(TAIL_SQUARES, from_real(tail_squares));
  barrier();

  const bool leads = first == k + 1 && local_index() == 0;
  if (leads) store(diagonal, first_column + k, real_part(updated(corner, of_pivot, of_pivot)));
  if (!finishes) return;
  of_head = finished(of_head);
  of_own = finished(of_own);
  const Reflector next =
      reflector_for(updated(head, of_head, of_pivot), real_part(total(TAIL_SQUARES)));
  const T top = updated(own_top, of_head, of_own);
  store(a, at(head_row, own), top);
  store(product, first_column + own, conjugate(top) + times(total(local_index()), next.scale));
  if (leads) {
    store(tau, first_column + head_row, next.tau);
    store(off_diagonal, first_column + k, next.beta);
  } else {
    store(reflectors, at(own, head_row), times(updated(own_tail, of_own, of_pivot), next.scale));
  }
}
