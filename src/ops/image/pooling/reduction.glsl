// Shared by pooling's forward shaders: the reduction over a window, which is a max, a max with its
// argmax, or an average. Results are stored STORE_WIDTH at a time along axis 0.
#include "ops/image/pooling/geometry.glsl"

// The identity of the reduction. It stands in for elements outside the input.
#if !IS_MAX
#define IDENTITY T(0)
#elif defined(COMPUTES_int8)
#define IDENTITY T(-128)
#elif defined(COMPUTES_int16)
#define IDENTITY T(-32768)
#else
#define IDENTITY T_LOWEST
#endif

#if T_IS_FLOAT
#define IS_NAN(x) isnan(x)
#else
#define IS_NAN(x) false
#endif

// A partial result, over some of a window's elements.
struct Partial {
  T value;
#if HAS_INDICES
  index_t position;
#endif
};

Partial partial_of(T value, index_t position) {
#if HAS_INDICES
  return Partial(value, position);
#else
  return Partial(value);
#endif
}

void replace_if(bool replaces, inout Partial partial, Partial other) {
  partial.value = replaces ? other.value : partial.value;
#if HAS_INDICES
  partial.position = replaces ? other.position : partial.position;
#endif
}

// Combines `partial` with elements that come after all of its own, so ties need no positions.
void append(inout Partial partial, Partial later) {
#if IS_MAX
  const bool is_greater = later.value > partial.value, is_nan = IS_NAN(later.value);
  replace_if(is_greater || is_nan, partial, later);
#else
  partial.value += later.value;
#endif
}

// Combines partial results in any order. As in PyTorch, the first maximum or the last NaN wins.
void merge(inout Partial partial, Partial other) {
#if HAS_INDICES
  const bool is_earlier = other.position < partial.position;
  const bool wins = IS_NAN(other.value)
                        ? !(IS_NAN(partial.value) && is_earlier)
                        : other.value > partial.value || other.value == partial.value && is_earlier;
  replace_if(wins, partial, other);
#else
  append(partial, other);
#endif
}

T result_of(Partial total, index_t coords[AXES]) {
#if IS_MAX
  return total.value;
#else
  return total.value / divisor_of(coords);
#endif
}

void store_results(index_t coords[AXES], Partial totals[STORE_WIDTH]) {
  T results[STORE_WIDTH];
  UNROLLED(lane, STORE_WIDTH) results[lane] = result_of(totals[lane], moved(coords, 0, lane));
  LOCATE(dst_offset, coords, args.dst_strides);
  store_vector(dst, dst_offset, results);
#if HAS_INDICES
  int64_t positions[STORE_WIDTH];
  UNROLLED(lane, STORE_WIDTH) positions[lane] = int64_t(totals[lane].position);
  LOCATE(indices_offset, coords, args.indices_strides);
  store_vector(indices, indices_offset, positions);
#endif
}
