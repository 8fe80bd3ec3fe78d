// Makes the reflector H = I - tau v v^H that takes a column to a real multiple of its first unit
// vector, as LAPACK's larfg does. v starts with 1.

// The column's first element, and the squared norm of the rest: squares * 4^exponent. The columns
// of a rank-deficient matrix shrink so fast that plain squares would underflow.
struct Column {
  T head;
  T_REAL squares;
  int exponent;
};

const Column EMPTY_COLUMN = Column(ZERO, T_REAL(0), -MAX_EXPONENT);

T_REAL squares_at(Column column, int exponent) {
  return column.squares * power_of_two(max(2 * (column.exponent - exponent), -MAX_EXPONENT));
}

Column merge(Column a, Column b) {
  const int exponent = max(a.exponent, b.exponent);
  return Column(a.head + b.head, squares_at(a, exponent) + squares_at(b, exponent), exponent);
}

Column with_element(Column column, T x, bool is_head, bool is_below) {
  const T below = choose(is_below, x, ZERO);
  const int exponent = exponent_of(below);
  const T_REAL square = squared_modulus(below * power_of_two(-exponent));
  return merge(column, Column(choose(is_head, x, ZERO), square, exponent));
}

#define TEAM_FUNCTION team_column
#define TEAM_STATE Column
#define TEAM_COMBINE merge
#define TEAM_SHUFFLE(a, mask) \
  Column(shuffle_xor(a.head, mask), shuffle_xor(a.squares, mask), shuffle_xor(a.exponent, mask))
#include "ops/core/row_mapping/team_reduce.glsl"

struct Reflector {
  T tau;
  T beta;  // what the first element becomes
  T inverse;
  T_REAL scale;
};

Reflector make_reflector(Column column) {
  const int exponent = max(column.exponent, exponent_of(column.head));
  const T_REAL scale = power_of_two(-exponent);
  const T alpha = column.head * scale;
  if (column.squares == 0 && imaginary_part(alpha) == 0) {
    return Reflector(ZERO, column.head, ZERO, scale);
  }
  const T_REAL norm = math_sqrt(squares_at(column, exponent) + squared_modulus(alpha));
  const T_REAL beta = real_part(alpha) < 0 ? norm : -norm;
  const T difference = alpha - T_FROM(beta);
  return Reflector(ratio(-difference, beta), T_FROM(beta * power_of_two(exponent)),
                   ratio(ONE, difference), scale);
}

// The element of v, for one of the column below its first.
T element_of(Reflector reflector, T x) {
  precise T scaled = x * reflector.scale;
  return times(scaled, reflector.inverse);
}
