// A workgroup scales one tridiagonal matrix, so that its largest element is from 1 to 2, pads it,
// and tears it into dense leaves. Each tear takes a rank-one term from the two leaves beside it.
#include "ops/linalg/spectral/precision.glsl"

// The padding's diagonal is above every eigenvalue, so its own are sorted last.
const T PADDING = 8;

shared int largest;

T diagonal_at(uint row) { return load(diagonal, group_index() * uint(args.n) + row); }

// Between this row and the next.
T coupling_at(uint row) {
  return row < args.n - 1 ? load(off_diagonal, group_index() * uint(args.n) + row) : 0;
}

void main() {
  if (local_index() == 0) largest = 0;
  barrier();
  int magnitude = 0;
  for (uint row = local_index(); row < args.n; row += THREADS) {
    magnitude = max(magnitude, max(magnitude_of(diagonal_at(row)), magnitude_of(coupling_at(row))));
  }
  atomicMax(largest, magnitude);
  barrier();
  const int exponent = exponent_of(largest);
  if (local_index() == 0) store(exponents, group_index(), exponent);

  const uint size = args.size;
  for (uint row = local_index(); row < args.padded; row += THREADS) {
    const uint place = row % size;
    const T before = row > 0 ? scaled(coupling_at(row - 1), -exponent) : 0;
    const T after = scaled(coupling_at(row), -exponent);
    T middle = row < args.n ? scaled(diagonal_at(row), -exponent) : PADDING;
    if (place == 0) middle -= abs(before);
    if (place == size - 1) middle -= abs(after);

    const index_t padded_row = group_index() * uint(args.padded) + row;
    store(couplings, padded_row, after);
    for (uint column = 0; column <= place; ++column) {
      store(leaves, padded_row * size + column,
            column == place       ? middle
            : column + 1 == place ? before
                                  : T(0));
    }
  }
}
