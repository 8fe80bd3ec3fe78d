// Multiplies a matrix by a few reflectors, one after another. A team keeps WIDTH of its columns in
// a tile.
#include "ops/linalg/qr/reflect.glsl"

uint reflector_at(uint step) { return args.is_adjoint != 0 ? step : uint(args.steps) - 1 - step; }

T fetched_v[ROWS], fetched_tau;

void fetch(uint k) {
  UNROLLED(r, ROWS) {
    fetched_v[r] = load(factors, AT(factors, min(index_t(row_of(r)), args.rows - 1), k));
  }
  fetched_tau = load(tau, ITEM(tau, k));
}

void main() {
  find_task();
  const index_t first_column = chunk * WIDTH;
  if (args.starts_as_identity != 0) {
    UNROLLED(r, ROWS) {
      UNROLLED(c, WIDTH) tile[r][c] = choose(row_of(r) == first_column + c, ONE, ZERO);
    }
  } else {
    UNROLLED(r, ROWS) LOAD_ROW(r, row_of(r), first_column);
  }

  const uint steps = uint(args.steps);
  fetch(reflector_at(0));
  [[dont_unroll]] for (uint step = 0; step < steps; ++step) {
    const uint k = reflector_at(step);
    T v[ROWS];
    UNROLLED(r, ROWS) {
      const T x = choose(row_of(r) > k, conjugate_if(args.is_conjugated != 0, fetched_v[r]), ONE);
      v[r] = choose(row_of(r) < args.rows, x, ZERO);
    }
    const T factor = conjugate_if(args.is_conjugated != args.is_adjoint, fetched_tau);
    fetch(reflector_at(min(step + 1, steps - 1)));
    reflect_tile(v, factor, k, WIDTH);
  }

  UNROLLED(r, ROWS) {
    const index_t end = has_task && row_of(r) < args.rows ? args.columns : 0;
    UNROLLED(c, WIDTH) {
      if (first_column + c < end) store(src, AT(src, row_of(r), first_column + c), tile[r][c]);
    }
  }
}
