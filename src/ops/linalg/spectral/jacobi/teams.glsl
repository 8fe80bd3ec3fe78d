// What the two Jacobi kernels share. A team of threads holds one matrix in shared memory, padded
// with zeros to SIZE x SIZE. A round rotates disjoint pairs of columns, each by LANES threads, and
// a sweep has a round for each way of pairing them in a round-robin tournament.
//
// The workgroup's matrices are interleaved, in its threads as in memory, which spreads each access
// over the banks.
#include "ops/linalg/spectral/input.glsl"

const uint PAIRS = SIZE / 2;
const uint TEAM = PAIRS * LANES;
const uint MATRICES = THREADS / TEAM;
const uint TILE = SIZE * (SIZE + 1) * MATRICES;

// Convergence is quadratic, and takes about ten.
const uint MAX_SWEEPS = 40;

// The exponent that the largest element is given. Fourth powers then stay in float32's range, down
// to those of NEGLIGIBLE.
const int TOP_EXPONENT = 22;
const T_REAL NEGLIGIBLE = EPSILON * EPSILON * T_REAL(1 << 30);

shared T tile[TILE];
#if VECTORS
shared T basis[TILE];  // the product of the rotations
#endif
shared T_REAL keys[SIZE * MATRICES];
shared uint order[SIZE * MATRICES];  // the column that has each place in the result
shared int magnitudes[MATRICES];
shared uint busy_sweeps;  // how many have rotated anything

uint slot() { return local_index() % MATRICES; }
uint member() { return local_index() / MATRICES; }
uint own_pair() { return member() % PAIRS; }
uint own_lane() { return member() / PAIRS; }
index_t own_matrix() { return group_index() * MATRICES + slot(); }
bool has_matrix() { return own_matrix() < args.batch; }

// Where the team's own element of a list, or of a tile, lies.
uint at(uint i) { return i * MATRICES + slot(); }
uint at(uint row, uint column) { return at(column * (SIZE + 1) + row); }

#define EACH(i, count) for (uint i = member(); i < uint(count); i += TEAM)

// The row and column of a tile's i-th element, in the order in which these strides store it.
uvec2 position(uint i, index_t strides[3]) {
  const uvec2 place = uvec2(i % SIZE, i / SIZE);
  return strides[1] <= strides[2] ? place : place.yx;
}

index_t offset_of(uvec2 place, index_t strides[3]) {
  return own_matrix() * strides[0] + place.x * strides[1] + place.y * strides[2];
}

// Fills the tiles, and returns the matrix's magnitude. One that is not finite becomes zero.
int load_matrix() {
  if (member() == 0) magnitudes[slot()] = 0;
  if (local_index() == 0) busy_sweeps = 0;
  barrier();
  int magnitude = 0;
  EACH(i, SIZE * SIZE) {
    const uvec2 place = position(i, args.a_strides);
    const bool exists = has_matrix() && place.x < args.rows && place.y < args.columns;
    const T x = exists ? load_input(own_matrix(), place.x, place.y) : T(0);
    magnitude = max(magnitude, magnitude_of(x));
    tile[at(place.x, place.y)] = x;
#if VECTORS
    basis[at(place.x, place.y)] = from_real(place.x == place.y ? 1 : 0);
#endif
  }
  atomicMax(magnitudes[slot()], magnitude);
  barrier();
  magnitude = magnitudes[slot()];
  EACH(i, SIZE * SIZE) {
    const uint place = at(i % SIZE, i / SIZE);
    tile[place] =
        is_finite(magnitude) ? scaled(tile[place], TOP_EXPONENT - exponent_of(magnitude)) : T(0);
  }
  barrier();
  return magnitude;
}

// An odd number of columns is joined by one of the padding.
uint pair_count() { return uint(args.columns + 1) / 2; }
uint round_count() { return 2 * pair_count() - 1; }

uvec2 columns_of(uint pair, uint turn) {
  const uint last = round_count();
  const uint ahead = turn + pair, behind = turn + last - pair;
  return uvec2(ahead < last ? ahead : ahead - last, pair == 0       ? last
                                                    : behind < last ? behind
                                                                    : behind - last);
}

// It keeps one minus the cosine, so that a small rotation makes only a small rounding error.
struct Rotation {
  T sine;
  T_REAL versine;
};

// The smaller rotation that diagonalizes [first, coupling; conj(coupling), second]. It moves
// `shift` from the first of the diagonal to the second.
Rotation rotation_for(T_REAL first, T_REAL second, T coupling, out T_REAL shift) {
  const T_REAL gap = (second - first) / 2;
  const T_REAL square = squared_modulus(coupling);
  const T_REAL slope = divide(gap < 0 ? -ONE : ONE, abs(gap) + square_root(gap * gap + square));
  const T tangent = slope * coupling;
  const T_REAL cosine = divide(ONE, square_root(1 + squared_modulus(tangent)));
  const T sine = cosine * tangent;
  shift = slope * square;
  return Rotation(sine, divide(squared_modulus(sine), 1 + cosine));
}

// Multiplies the row [x, y] by the rotation.
void rotate(inout T x, inout T y, Rotation by) {
  const T lost = times(conjugate(by.sine), y) + by.versine * x;
  y += times(by.sine, x) - by.versine * y;
  x -= lost;
}

#if VECTORS
void rotate_basis(uvec2 columns, Rotation by) {
  UNROLLED(i, SIZE / LANES) {
    const uint row = i * LANES + own_lane();
    T x = basis[at(row, columns.x)], y = basis[at(row, columns.y)];
    rotate(x, y, by);
    basis[at(row, columns.x)] = x;
    basis[at(row, columns.y)] = y;
  }
}
#endif

// Orders the columns by their keys, which are the scaled values, and stores those and `info`.
void store_values(int magnitude, bool is_descending) {
  barrier();
  EACH(column, SIZE) {
    uint place = column;
    if (column < args.columns) {
      const T_REAL key = keys[at(column)];
      place = 0;
      for (uint other = 0; other < args.columns; ++other) {
        const T_REAL rival = keys[at(other)];
        if (rival == key ? other < column : rival > key == is_descending) ++place;
      }
      if (has_matrix()) {
        store(values, own_matrix() * args.value_strides[0] + place * args.value_strides[1],
              is_finite(magnitude) ? scaled(key, exponent_of(magnitude) - TOP_EXPONENT)
                                   : T_REAL(NAN));
      }
    }
    order[at(place)] = column;
  }
  if (member() == 0 && has_matrix()) store(info, own_matrix(), info_of(magnitude));
  barrier();
}

#if VECTORS
void store_basis(int magnitude, bool conjugates) {
  EACH(i, SIZE * SIZE) {
    const uvec2 place = position(i, args.v_strides);
    if (has_matrix() && place.x < args.columns && place.y < args.columns) {
      const T x = is_finite(magnitude) ? basis[at(place.x, order[at(place.y)])] : T(NAN);
      store(v, offset_of(place, args.v_strides), conjugates ? conjugate(x) : x);
    }
  }
}
#endif
