// Copies the bases that QR made of each U and then each V, and gives the columns of U the signs
// that pair them with V's again. A thread moves one element.
#include "ops/linalg/spectral/precision.glsl"

// Whether QR reversed a column.
bool is_reversed(index_t matrix, index_t column) {
  return load(factors, (matrix * args.n.value + column) * args.n.value + column) < 0;
}

void main() {
  const index_t i = thread_index();
  if (i >= args.count) return;
  index_t matrix = quotient(i, args.n);
  const index_t column = take_remainder(matrix, args.n);
  const bool is_left = matrix < args.batch;

  T_REAL x = load(bases, i);
  // Before QR, each column of U was negated.
  if (is_left && is_reversed(matrix, column) == is_reversed(matrix + args.batch, column)) x = -x;
  if (!is_finite(load(magnitudes, is_left ? matrix : matrix - args.batch))) x = NAN;
  store(vectors, i, from_real(x));
}
