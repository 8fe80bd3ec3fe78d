// Reads and writes the elements of a transform's signals, in the forms of signals.h. The including
// shader may define LENGTH as a constant. For a folded form it defines fold_root().
//
// A folded element k also depends on its mirror, the element at LENGTH - k.
#include "ops/core/loop_nest.glsl"
#include "ops/core/math/field.glsl"

#define FORM_COMPLEX 0
#define FORM_REAL 1
#define FORM_HERMITIAN 2
#define FORM_PAIRS 3
#define FORM_FOLDED 4
#define IS_FOLDED (SRC_FORM == FORM_FOLDED || DST_FORM == FORM_FOLDED)

#ifndef LENGTH
#define LENGTH uint(args.signal_length)
#endif

#if IS_FOLDED
// exp(-pi i k / LENGTH).
T fold_root(uint k);
#endif

#define DEFINE_START(name, strides)           \
  index_t name(index_t signal) {              \
    UNRAVEL(coordinates, signal, args.sizes); \
    LOCATE(start, coordinates, args.strides); \
    return start;                             \
  }
DEFINE_START(src_start, src_strides)
DEFINE_START(dst_start, dst_strides)
#if IS_TWIDDLED
DEFINE_START(twiddle_index, twiddle_strides)
#endif

#define SRC_AT(start, k) load(src, start + index_t(k) * args.src_stride)
#define STORE_AT(start, k, value) store(dst, start + index_t(k) * args.dst_stride, value)

// Reading takes two steps, so that a thread can have all its loads in flight.
T fetch(index_t start, uint k) {
#if SRC_FORM == FORM_REAL
  return T(SRC_AT(start, k), 0);
#elif SRC_FORM == FORM_PAIRS
  return T(SRC_AT(start, 2 * k), SRC_AT(start, 2 * k + 1));
#elif SRC_FORM == FORM_HERMITIAN
  return SRC_AT(start, min(k, LENGTH - k));
#else
  return SRC_AT(start, k);
#endif
}

T decoded(uint k, T fetched, T mirror) {
  T value = fetched;
#if SRC_FORM == FORM_HERMITIAN
  value.y = k == 0 || 2 * k == LENGTH ? 0 : 2 * k < LENGTH ? value.y : -value.y;
#elif SRC_FORM == FORM_FOLDED
  if (k == 0) value.y = mirror.y = 0;
  const T odd = times(value - conjugate(mirror), conjugate(fold_root(k)));
  value += conjugate(mirror) + T(-odd.y, odd.x);
#endif
  return T(value.x, value.y * T_REAL(args.src_sign));
}

// For a folded form, element 0 is its own mirror, and also goes to put_nyquist().
void put(index_t start, uint k, T value, T mirror) {
#if DST_FORM == FORM_FOLDED
  const T odd = times(value - conjugate(mirror), fold_root(k));
  STORE_AT(start, k, (value + conjugate(mirror) + T(odd.y, -odd.x)) * (0.5 * args.dst_scales));
#else
  value *= args.dst_scales;
#if DST_FORM == FORM_REAL
  STORE_AT(start, k, value.x);
#elif DST_FORM == FORM_PAIRS
  STORE_AT(start, 2 * k, value.x);
  STORE_AT(start, 2 * k + 1, value.y);
#elif DST_FORM == FORM_HERMITIAN
  if (k == 0 || 2 * k == LENGTH) value.y = 0;
  if (2 * k <= LENGTH) STORE_AT(start, k, value);
#else
  STORE_AT(start, k, value);
#endif
#endif
}

#if DST_FORM == FORM_FOLDED
void put_nyquist(index_t start, T first) {
  STORE_AT(start, LENGTH, T((first.x - first.y) * args.dst_scales.x, 0));
}
#endif
