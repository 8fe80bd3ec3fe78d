// A thread finds one eigenvalue of a tridiagonal matrix by Sturm counts, one bit at a time.
#include "ops/linalg/spectral/precision.glsl"

const T MIN_PIVOT = EPSILON * EPSILON * EPSILON;

// How many eigenvalues are below `shift`: the negative pivots of T - shift I.
uint count_below(index_t first, T shift) {
  T pivot = load(diagonal, first) - shift;
  uint count = 0;
  for (uint i = 1; i < args.n; ++i) {
    const T coupling = load(off_diagonal, first + i - 1);
    if (abs(pivot) < MIN_PIVOT) pivot = MIN_PIVOT;
    if (pivot < 0) ++count;
    pivot = load(diagonal, first + i) - shift - divide(coupling * coupling, pivot);
  }
  return count + uint(pivot <= -MIN_PIVOT);
}

void main() {
  index_t matrix = thread_index();
  if (matrix >= args.count) return;
  const uint place = uint(take_remainder(matrix, args.wanted));
  const index_t first = matrix * uint(args.n);

  // This seeks the largest number with no more than `place` eigenvalues below it.
  const bool is_negative = count_below(first, 0) > place;
  Bits bits = Bits(0);
  for (int bit = SIGN_PLACE - 1; bit >= 0; --bit) {
    const Bits trial = bits | Bits(1) << bit;
    const T shift = is_negative ? -from_bits(trial) : from_bits(trial);
    if (count_below(first, shift) > place == is_negative) bits = trial;
  }
  const T value = is_negative ? -from_bits(bits + 1) : from_bits(bits);
  store(values, thread_index(), abs(value) > 2 * MIN_PIVOT ? value : T(0));
}
