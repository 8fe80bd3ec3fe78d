// Writes a block's reflectors as the columns of V, with their zeros and ones, and again scaled by
// tau. Both are column-major with the same strides. A thread takes one element.
#include "ops/linalg/core/team.glsl"

void main() {
  find_task();
  if (!has_task) return;
  const index_t row = take_remainder(chunk, args.rows), column = chunk;
  const T below = conjugate_if(args.is_conjugated != 0, load(factors, AT(factors, row, column)));
  const T x = choose(row > column, below, choose(row == column, ONE, ZERO));
  const T factor =
      conjugate_if(args.is_conjugated == args.is_adjoint, load(tau, ITEM(tau, column)));
  store(v, AT(v, row, column), x);
  store(scaled, AT(v, row, column), times(x, factor));
}
