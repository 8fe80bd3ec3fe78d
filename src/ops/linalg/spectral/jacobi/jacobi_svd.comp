// The SVD of small matrices that are square or tall, by one-sided Jacobi rotations, which make the
// columns orthogonal. See teams.glsl. The lanes of a pair of columns share out its rows.
#include "ops/linalg/spectral/jacobi/teams.glsl"

const uint ROWS = SIZE / LANES;

// Rounding keeps the cosine between two columns from falling much below this.
const T_REAL TOLERANCE = 2 * EPSILON;

#if LANES > 1
shared T_REAL first_sums[THREADS];
shared T_REAL second_sums[THREADS];
shared T coupling_sums[THREADS];
#endif

void play_round(uint sweep, uint turn) {
  const bool plays = own_pair() < pair_count();
  const uvec2 columns = plays ? columns_of(own_pair(), turn) : uvec2(0);
  T x[ROWS], y[ROWS];
  T_REAL first = 0, second = 0;
  T coupling = T(0);
  UNROLLED(i, ROWS) {
    x[i] = tile[at(i * LANES + own_lane(), columns.x)];
    y[i] = tile[at(i * LANES + own_lane(), columns.y)];
    first += squared_modulus(x[i]);
    second += squared_modulus(y[i]);
    coupling += times(conjugate(x[i]), y[i]);
  }
#if LANES > 1
  first_sums[local_index()] = first;
  second_sums[local_index()] = second;
  coupling_sums[local_index()] = coupling;
  barrier();
  first = second = 0;
  coupling = T(0);
  UNROLLED(lane, LANES) {
    const uint thread = at(lane * PAIRS + own_pair());
    first += first_sums[thread];
    second += second_sums[thread];
    coupling += coupling_sums[thread];
  }
#endif
  if (plays && min(first, second) > NEGLIGIBLE * NEGLIGIBLE &&
      squared_modulus(coupling) > TOLERANCE * TOLERANCE * (first * second)) {
    T_REAL shift;
    const Rotation rotation = rotation_for(first, second, coupling, shift);
    UNROLLED(i, ROWS) {
      rotate(x[i], y[i], rotation);
      tile[at(i * LANES + own_lane(), columns.x)] = x[i];
      tile[at(i * LANES + own_lane(), columns.y)] = y[i];
    }
#if VECTORS
    rotate_basis(columns, rotation);
#endif
    busy_sweeps = sweep + 1;
  }
  barrier();
}

T_REAL norm_of(uint column) {
  T_REAL sum = 0;
  for (uint row = 0; row < args.rows; ++row) sum += squared_modulus(tile[at(row, column)]);
  return math_sqrt(sum);
}

#if VECTORS
shared T coefficients[SIZE * MATRICES];
shared uint least_rank;

// A column this short may not have been rotated, and so gives no direction.
bool is_missing(uint column) { return keys[at(column)] <= 2 * NEGLIGIBLE; }

// Makes an empty column a unit vector orthogonal to the others, starting from the axis that they
// cover least. The whole workgroup must call it, and a team that `needs` nothing only keeps step.
void complete(uint column, bool needs) {
  const uint rows = needs ? uint(args.rows) : 0;
  EACH(row, rows) {
    T_REAL leverage = 0;
    for (uint other = 0; other < rows; ++other) leverage += squared_modulus(tile[at(row, other)]);
    coefficients[at(row)] = from_real(leverage);
  }
  barrier();
  if (needs && member() == 0) {
    uint axis = 0;
    for (uint row = 1; row < rows; ++row) {
      if (real_part(coefficients[at(row)]) < real_part(coefficients[at(axis)])) axis = row;
    }
    tile[at(axis, column)] = from_real(1);
  }
  barrier();
  for (uint pass = 0; pass < 2; ++pass) {
    EACH(other, rows) {
      T sum = T(0);
      for (uint row = 0; row < rows; ++row) {
        sum += times(conjugate(tile[at(row, other)]), tile[at(row, column)]);
      }
      coefficients[at(other)] = other == column ? T(0) : sum;
    }
    barrier();
    EACH(row, rows) {
      T sum = T(0);
      for (uint other = 0; other < rows; ++other) {
        sum += times(tile[at(row, other)], coefficients[at(other)]);
      }
      tile[at(row, column)] -= sum;
    }
    barrier();
  }
  const T_REAL norm = norm_of(column);
  barrier();
  EACH(row, rows) tile[at(row, column)] *= math_divide(ONE, norm);
  barrier();
}

void store_left_vectors(int magnitude) {
  if (local_index() == 0) least_rank = uint(args.u_columns);
  barrier();
  EACH(place, SIZE) {
    const uint column = order[at(place)];
    if (is_missing(column) && has_matrix()) atomicMin(least_rank, place);
    const T_REAL scale = is_missing(column) ? 0 : math_divide(ONE, keys[at(column)]);
    for (uint row = 0; row < args.rows; ++row) tile[at(row, column)] *= scale;
  }
  barrier();
  for (uint place = least_rank; place < args.u_columns; ++place) {
    const uint column = order[at(place)];
    complete(column, is_missing(column) && has_matrix());
  }
  EACH(i, SIZE * SIZE) {
    const uvec2 place = position(i, args.u_strides);
    if (has_matrix() && place.x < args.rows && place.y < args.u_columns) {
      store(u, offset_of(place, args.u_strides),
            is_finite(magnitude) ? tile[at(place.x, order[at(place.y)])] : T(NAN));
    }
  }
}
#endif

void main() {
  const int magnitude = load_matrix();
  for (uint sweep = 0; sweep < MAX_SWEEPS; ++sweep) {
    for (uint turn = 0; turn < round_count(); ++turn) play_round(sweep, turn);
    if (busy_sweeps <= sweep) break;
  }
  EACH(column, SIZE) keys[at(column)] = norm_of(column);
  store_values(magnitude, true);
#if VECTORS
  store_basis(magnitude, true);
  store_left_vectors(magnitude);
#endif
}
