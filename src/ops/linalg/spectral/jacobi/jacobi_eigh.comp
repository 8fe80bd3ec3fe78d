// The eigenpairs of small Hermitian matrices, by two-sided Jacobi rotations. See teams.glsl. The
// lanes of a pair of columns share out the 2x2 blocks that it has with the pairs of rows.
#include "ops/linalg/spectral/jacobi/teams.glsl"

shared T sines[PAIRS * MATRICES];
shared T_REAL versines[PAIRS * MATRICES];

// Chooses a pair's rotation, and applies it to the pair's block on the diagonal.
void annihilate(uvec2 columns, uint sweep) {
  const T_REAL first = real_part(tile[at(columns.x, columns.x)]);
  const T_REAL second = real_part(tile[at(columns.y, columns.y)]);
  const T coupling = tile[at(columns.x, columns.y)];
  Rotation rotation = Rotation(T(0), T_REAL(0));
  if (squared_modulus(coupling) >
      max(EPSILON * EPSILON / 4 * abs(first * second), NEGLIGIBLE * NEGLIGIBLE)) {
    T_REAL shift;
    rotation = rotation_for(first, second, coupling, shift);
    tile[at(columns.x, columns.x)] = from_real(first - shift);
    tile[at(columns.y, columns.y)] = from_real(second + shift);
    tile[at(columns.x, columns.y)] = T(0);
    tile[at(columns.y, columns.x)] = T(0);
    busy_sweeps = sweep + 1;
  }
  sines[at(own_pair())] = rotation.sine;
  versines[at(own_pair())] = rotation.versine;
}

void rotate_block(uvec2 rows, Rotation left, uvec2 columns, Rotation right) {
  T top_left = tile[at(rows.x, columns.x)], top_right = tile[at(rows.x, columns.y)];
  T bottom_left = tile[at(rows.y, columns.x)], bottom_right = tile[at(rows.y, columns.y)];
  rotate(top_left, top_right, right);
  rotate(bottom_left, bottom_right, right);
  rotate(top_left, bottom_left, left);
  rotate(top_right, bottom_right, left);
  tile[at(rows.x, columns.x)] = top_left;
  tile[at(rows.x, columns.y)] = top_right;
  tile[at(rows.y, columns.x)] = bottom_left;
  tile[at(rows.y, columns.y)] = bottom_right;
}

void play_round(uint sweep, uint turn) {
  const bool plays = own_pair() < pair_count();
  const uvec2 columns = columns_of(own_pair(), turn);
  if (plays && own_lane() == 0) annihilate(columns, sweep);
  barrier();
  if (plays) {
    const Rotation right = Rotation(sines[at(own_pair())], versines[at(own_pair())]);
    UNROLLED(i, PAIRS / LANES) {
      const uint pair = i * LANES + own_lane();
      if (pair < pair_count() && pair != own_pair()) {
        const Rotation left = Rotation(conjugate(sines[at(pair)]), versines[at(pair)]);
        rotate_block(columns_of(pair, turn), left, columns, right);
      }
    }
#if VECTORS
    if (right.sine != T(0)) rotate_basis(columns, right);
#endif
  }
  barrier();
}

void main() {
  const int magnitude = load_matrix();
  for (uint sweep = 0; sweep < MAX_SWEEPS; ++sweep) {
    for (uint turn = 0; turn < round_count(); ++turn) play_round(sweep, turn);
    if (busy_sweeps <= sweep) break;
  }
  EACH(i, SIZE) keys[at(i)] = real_part(tile[at(i, i)]);
  store_values(magnitude, false);
#if VECTORS
  store_basis(magnitude, false);
#endif
}
