// Applies a reflector to a team's tile.
#include "ops/linalg/core/tile.glsl"

// The threads of a team that can shuffle with each other.
#if !SUBGROUP_SIZE
#define LANES 1
#elif TEAM < SUBGROUP_SIZE
#define LANES TEAM
#else
#define LANES SUBGROUP_SIZE
#endif

#if LANES < TEAM
shared T partial_sums[THREADS / LANES * WIDTH];
#endif

// One round of a reduce-scatter: each lane passes on half of its sums, and keeps the other half.
#define FOLD(bit)                                                       \
  if (bit < LANES && bit < WIDTH) {                                     \
    const uint HALF = max(WIDTH / bit / 2, 1);                          \
    const bool keeps_upper = (member & bit) != 0;                       \
    UNROLLED(c, HALF) {                                                 \
      const T low = sums[c], high = sums[c + HALF];                     \
      const T other = shuffle_xor(choose(keeps_upper, low, high), bit); \
      sums[c] = choose(keeps_upper, high, low) + other;                 \
    }                                                                   \
    first_sum += keeps_upper ? HALF : 0;                                \
  } else if (bit < LANES) {                                             \
    sums[0] += shuffle_xor(sums[0], bit);                               \
  }

// Multiplies the first `columns` columns by I - tau v v^H, from `first_row` on. `v` has this
// thread's rows. The whole workgroup must call it together.
void reflect_tile(T v[ROWS], T tau, uint first_row, uint columns) {
  T sums[WIDTH];
  UNROLLED(c, WIDTH) sums[c] = ZERO;
  UNROLLED(r, ROWS) {
    if (row_of(r) >= first_row)
      UNROLLED(c, WIDTH) sums[c] += times(conjugate(v[r]), tile[r][c]);
  }
  uint first_sum = 0;
#if SUBGROUP_SIZE
  FOLD(1u);
  FOLD(2u);
  FOLD(4u);
  FOLD(8u);
  FOLD(16u);
  FOLD(32u);
  FOLD(64u);
#endif

  const uint KEPT = max(WIDTH / LANES, 1);
  const uint line = next_line();
#if LANES == TEAM
  if (member < WIDTH)
    UNROLLED(c, KEPT) lines[line + first_sum + c] = times(tau, sums[c]);
#else
  if (member % LANES < WIDTH) {
    UNROLLED(c, KEPT) partial_sums[local_index() / LANES * WIDTH + first_sum + c] = sums[c];
  }
  barrier();
  if (member < WIDTH) {
    const uint PARTS = TEAM / LANES;
    T sum = ZERO;
    for (uint part = 0; part < PARTS; ++part) {
      sum += partial_sums[(team * PARTS + part) * WIDTH + member];
    }
    lines[line + member] = times(tau, sum);
  }
#endif
  barrier();

  UNROLLED(r, ROWS) {
    const uint pending = mix(0u, columns, all(bvec2(row_of(r) >= first_row, tau != ZERO)));
    UNROLLED(c, WIDTH) {
      const T old = tile[r][c];
      tile[r][c] = choose(c < pending, old - times(v[r], lines[line + c]), old);
    }
  }
}
