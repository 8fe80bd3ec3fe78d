// Window geometry for all pooling shaders: kernel size, stride, padding and dilation, or adaptive
// bounds. `coords` are an output's coordinates along the axes of geometry.h. A `position` is the
// flat index into the input's spatial dimensions that max pooling returns.
#include "ops/core/loop_nest.glsl"

const uint IS_POOLED[AXES] = {POOLED_AXES};

#ifdef CONSTANT_WINDOWS
const uint WINDOWS[AXES] = {CONSTANT_WINDOWS};
const uint STRIDES[AXES] = {CONSTANT_STRIDES};
const uint PADDING[AXES] = {CONSTANT_PADDING};
const uint DILATIONS[AXES] = {CONSTANT_DILATIONS};
#else
#define WINDOWS args.windows
#define STRIDES args.strides
#define PADDING args.padding
#define DILATIONS args.dilations
#endif

// The part of a window that is inside the input, along one axis.
struct Span {
  index_t first;
  index_t end;
};

#if ADAPTIVE
index_t dilation_of(uint axis) { return 1; }

Span pooled_span(uint axis, index_t at) {
  const index_t inputs = args.src_sizes[axis];
  const Divisor outputs = args.dst_sizes[axis];
  return Span(quotient(at * inputs, outputs), quotient((at + 1) * inputs - 1, outputs) + 1);
}
#else
index_t dilation_of(uint axis) { return DILATIONS[axis]; }

Span pooled_span(uint axis, index_t at) {
  const index_t start = at * STRIDES[axis], padding = PADDING[axis], dilation = DILATIONS[axis];
  const index_t first =
      start >= padding ? start - padding : dilation - 1 - (padding - start - 1) % dilation;
  const index_t end = start + (WINDOWS[axis] - 1) * dilation + 1 - padding;
  return Span(first, min(end, args.src_sizes[axis]));
}
#endif

Span span_of(uint axis, index_t at) {
  return IS_POOLED[axis] != 0 ? pooled_span(axis, at) : Span(at, at + 1);
}

// How many elements an undilated window has along one axis, with or without its padding.
index_t elements_along(uint axis, index_t at, bool count_include_pad) {
#if !ADAPTIVE
  if (count_include_pad && IS_POOLED[axis] != 0) {
    const index_t padded_size = args.src_sizes[axis] + 2 * PADDING[axis];
    return min(index_t(WINDOWS[axis]), padded_size - at * STRIDES[axis]);
  }
#endif
  const Span span = span_of(axis, at);
  return span.end - span.first;
}

#if !IS_MAX
T divisor_of(index_t coords[AXES]) {
#if HAS_DIVISOR
  return args.divisor;
#else
  T count = T(1);
  UNROLLED(axis, AXES) count *= T(elements_along(axis, coords[axis], COUNT_INCLUDE_PAD != 0));
  return count;
#endif
}
#endif

// What an input's coordinate adds to the index that max pooling reports for it.
index_t position_along(uint axis, index_t coordinate) {
#if HAS_INDICES
  return coordinate * (axis == 0 ? INNER_POSITION_STEP : args.position_steps[axis]);
#else
  return 0;
#endif
}

index_t first_position(index_t coords[AXES]) {
  index_t position = 0;
  UNROLLED(axis, AXES) position += position_along(axis, span_of(axis, coords[axis]).first);
  return position;
}

// The coordinates that lie `steps` further along `axis`.
index_t[AXES] moved(index_t coords[AXES], uint axis, index_t steps) {
  coords[axis] += steps;
  return coords;
}
