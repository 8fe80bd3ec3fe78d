// The vectorized elementwise kernel: dst = EXPRESSION of up to five strided operands. A thread
// computes STEPS vectors of VECTOR_WIDTH elements, a workgroup's width apart. The host defines
// FETCH_A to FETCH_E as the way to load each operand: FETCH_SCALAR, FETCH_BROADCAST or
// FETCH_VECTOR.
#include "ops/core/loop_nest.glsl"
#include "ops/core/math/math.glsl"

// Only a one-dimensional loop can end in a tail that is shorter than a vector.
const bool MAY_HAVE_TAIL = VECTOR_WIDTH > 1 && args.sizes.length() == 1;

#define CAST(x, rounds) (rounds != 0 ? ROUNDED(COMPUTE_DTYPE, x) : T_FROM(x))

#define FETCH_SCALAR(values, operand, rounds) \
  UNROLLED(lane, VECTOR_WIDTH) values[lane] = CAST(args.operand, rounds)

#define FETCH_BROADCAST(values, operand, rounds)                      \
  {                                                                   \
    LOCATE(offset, coordinates, args.PASTE(operand, _strides));       \
    const VALUE(operand) loaded = load(operand, offset);              \
    UNROLLED(lane, VECTOR_WIDTH) values[lane] = CAST(loaded, rounds); \
  }

#define FETCH_VECTOR(values, operand, rounds)                                                   \
  {                                                                                             \
    LOCATE(offset, coordinates, args.PASTE(operand, _strides));                                 \
    VALUE(operand) loaded[VECTOR_WIDTH];                                                        \
    if (MAY_HAVE_TAIL && lanes < VECTOR_WIDTH) {                                                \
      UNROLLED(lane, VECTOR_WIDTH) loaded[lane] = load(operand, offset + min(lane, lanes - 1)); \
    } else {                                                                                    \
      load_vector(operand, offset, loaded);                                                     \
    }                                                                                           \
    UNROLLED(lane, VECTOR_WIDTH) values[lane] = CAST(loaded[lane], rounds);                     \
  }

VALUE(dst) apply(T a, T b, T c, T d, T e) {
  precise T result = T_FROM(EXPRESSION);
#if ROUNDS_RESULT
  result = ROUNDED(COMPUTE_DTYPE, result);
#endif
  return PASTE(dst_DTYPE, _from)(result);
}

uint lanes_from(index_t first) { return uint(min(args.count - first, VECTOR_WIDTH)); }

// Computes the vector that starts at element `first`, and returns its offset in dst.
index_t compute_vector(index_t first, out VALUE(dst) results[VECTOR_WIDTH]) {
  const uint lanes = lanes_from(first);
  UNRAVEL(coordinates, first, args.sizes);
  T a[VECTOR_WIDTH], b[VECTOR_WIDTH], c[VECTOR_WIDTH], d[VECTOR_WIDTH], e[VECTOR_WIDTH];
  FETCH_A(a, in_a, CAST_A);
#if OPERANDS > 1
  FETCH_B(b, in_b, CAST_B);
#endif
#if OPERANDS > 2
  FETCH_C(c, in_c, CAST_C);
#endif
#if OPERANDS > 3
  FETCH_D(d, in_d, CAST_D);
#endif
#if OPERANDS > 4
  FETCH_E(e, in_e, CAST_E);
#endif
  UNROLLED(lane, VECTOR_WIDTH) results[lane] = apply(a[lane], b[lane], c[lane], d[lane], e[lane]);
  LOCATE(offset, coordinates, args.dst_strides);
  return offset;
}

index_t first_of(uint step) {
  return ((group_index() * STEPS + step) * THREADS + gl_LocalInvocationID.x) * VECTOR_WIDTH;
}

void main() {
  if (first_of(0) >= args.count) return;

  // All loads come before any store, so that they are in flight together. A step past the end
  // recomputes the first, and is not stored.
  VALUE(dst) results[STEPS][VECTOR_WIDTH];
  index_t offsets[STEPS];
  UNROLLED(step, STEPS) {
    offsets[step] = compute_vector(first_of(first_of(step) < args.count ? step : 0), results[step]);
  }
  UNROLLED(step, STEPS) {
    if (first_of(step) >= args.count) break;
    const uint lanes = lanes_from(first_of(step));
    if (MAY_HAVE_TAIL && lanes < VECTOR_WIDTH) {
      UNROLLED(lane, VECTOR_WIDTH) {
        if (lane < lanes) store(dst, offsets[step] + lane, results[step][lane]);
      }
    } else {
      store_vector(dst, offsets[step], results[step]);
    }
  }
}
