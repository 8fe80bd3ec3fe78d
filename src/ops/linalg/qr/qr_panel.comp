// Factors a small matrix, or a panel of a large one, which a team keeps in its tile. With `tau`,
// dst gets LAPACK's packed form. Otherwise it gets R, and `q`, if it is bound, gets Q.
#include "ops/linalg/qr/reflect.glsl"
#include "ops/linalg/qr/householder.glsl"

shared T taus[TEAMS * WIDTH];

// Step k, which also rotates the tile.
void factor_column(uint k) {
  Column column = EMPTY_COLUMN;
  UNROLLED(r, ROWS) column = with_element(column, tile[r][0], row_of(r) == k, row_of(r) > k);
  const Reflector reflector = make_reflector(team_column(column));
  if (member == k) taus[team * WIDTH + k] = reflector.tau;
  T v[ROWS];
  UNROLLED(r, ROWS) {
    const T x = tile[r][0];
    v[r] = choose(row_of(r) > k, element_of(reflector, x), ONE);
    tile[r][0] = choose(row_of(r) > k, v[r], choose(row_of(r) == k, reflector.beta, x));
  }
  rotate_left();
  reflect_tile(v, conjugate(reflector.tau), k, WIDTH - 1 - k);
}

#ifdef q_DTYPE
// Undoes the rotations. Each reflector in turn gives its place to a column of Q.
void form_q(uint steps) {
  UNROLLED(r, ROWS) {
    UNROLLED(c, WIDTH) {
      tile[r][c] = choose(c + steps < WIDTH, choose(row_of(r) == c + steps, ONE, ZERO), tile[r][c]);
    }
  }
  [[dont_unroll]] for (uint step = 0; step < steps; ++step) {
    const uint k = steps - 1 - step;
    rotate_right();
    T v[ROWS];
    UNROLLED(r, ROWS) {
      v[r] = choose(row_of(r) > k, tile[r][0], ONE);
      tile[r][0] = choose(row_of(r) == k, ONE, ZERO);
    }
    reflect_tile(v, taus[team * WIDTH + k], k, WIDTH - k);
  }
  UNROLLED(r, ROWS) {
    const uint columns = has_task && row_of(r) < args.rows ? uint(args.q_columns) : 0;
    UNROLLED(c, WIDTH) {
      if (c < columns) store(q, AT(q, row_of(r), c), tile[r][c]);
    }
  }
}
#endif

void main() {
  find_task();
  UNROLLED(r, ROWS) LOAD_ROW(r, row_of(r), 0);
  const uint steps = uint(min(args.rows, args.columns));
  [[dont_unroll]] for (uint k = 0; k < steps; ++k)
    factor_column(k);

#ifdef tau_DTYPE
  const bool IS_PACKED = true;
  if (has_task && member < steps) store(tau, ITEM(tau, member), taus[team * WIDTH + member]);
#else
  const bool IS_PACKED = false;
#endif
  UNROLLED(r, ROWS) {
    const uint columns = has_task && row_of(r) < args.dst_rows ? uint(args.columns) : 0;
    UNROLLED(c, WIDTH) {
      const uint column = (c + steps) % WIDTH;
      const T x = choose(any(bvec2(IS_PACKED, row_of(r) <= column)), tile[r][c], ZERO);
      if (column < columns) store(dst, AT(dst, row_of(r), column), x);
    }
  }
#ifdef q_DTYPE
  form_q(steps);
#endif
}
