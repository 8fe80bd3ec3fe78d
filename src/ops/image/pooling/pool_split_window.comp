// Pooling forward for any windows: the general kernel. The taps of one window are split among
// several threads, whose partial results meet in a tree reduction in shared memory. Where axis 0 is
// not pooled (channels-last), those threads compute a vector of outputs along it.
//
// For coalescing, neighbouring threads take neighbouring taps if axis 0 is pooled, and neighbouring
// windows if it is not.
#include "ops/image/pooling/reduction.glsl"

#define VECTOR_WIDTH STORE_WIDTH

shared Partial shared_partials[VECTOR_WIDTH][THREADS];

// To avoid a branch, a tap beyond the window's end loads from offset 0 and yields IDENTITY.
void load_tap(Span spans[AXES], index_t tap, out Partial elements[VECTOR_WIDTH]) {
  bool is_inside = tap < args.tap_count;
  index_t offset = 0, position = 0;
  UNROLLED(axis, AXES) {
    index_t coordinate = spans[axis].first;
    if (IS_POOLED[axis] != 0) {
      coordinate += take_remainder(tap, args.taps[axis]) * dilation_of(axis);
      const bool is_before_end = coordinate < spans[axis].end;
      is_inside = is_inside && is_before_end;
    }
    offset += coordinate * args.src_strides[axis];
    position += position_along(axis, coordinate);
  }
  T values[VECTOR_WIDTH];
  load_vector(src, is_inside ? offset : 0, values);
  UNROLLED(lane, VECTOR_WIDTH) {
    const T value = values[lane];
    elements[lane] = partial_of(is_inside ? value : IDENTITY, position + position_along(0, lane));
  }
}

void reduce_own_taps(index_t coords[AXES], uint thread_in_window, uint threads_per_window,
                     inout Partial partials[VECTOR_WIDTH]) {
  Span spans[AXES];
  UNROLLED(axis, AXES) spans[axis] = span_of(axis, coords[axis]);
  for (index_t tap = thread_in_window; tap < args.tap_count;
       tap += LOADS_IN_FLIGHT * threads_per_window) {
    Partial elements[LOADS_IN_FLIGHT][VECTOR_WIDTH];
    UNROLLED(step, LOADS_IN_FLIGHT)
      load_tap(spans, tap + step * threads_per_window, elements[step]);
    UNROLLED(step, LOADS_IN_FLIGHT)
      UNROLLED(lane, VECTOR_WIDTH) append(partials[lane], elements[step][lane]);
  }
}

// Leaves a window's result with its first thread. Its threads are `spacing` apart in the workgroup.
void tree_reduce(uint thread_in_window, uint threads_per_window, uint spacing,
                 inout Partial partials[VECTOR_WIDTH]) {
  const uint thread = gl_LocalInvocationID.x;
  for (uint remaining = threads_per_window / 2; remaining > 0; remaining /= 2) {
    if (thread_in_window >= remaining && thread_in_window < 2 * remaining)
      UNROLLED(lane, VECTOR_WIDTH) shared_partials[lane][thread] = partials[lane];
    barrier();
    if (thread_in_window < remaining)
      UNROLLED(lane, VECTOR_WIDTH)
        merge(partials[lane], shared_partials[lane][thread + remaining * spacing]);
  }
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  const uint threads_per_window = uint(args.threads_per_window),
             windows_in_group = THREADS >> findLSB(threads_per_window);
  const uint spacing = IS_POOLED[0] != 0 ? 1 : windows_in_group;
  const uint thread_in_window = thread >> findLSB(spacing) & threads_per_window - 1;
  const uint window_in_group =
      IS_POOLED[0] != 0 ? thread >> findLSB(threads_per_window) : thread & windows_in_group - 1;

  const index_t vec = group_index() * windows_in_group + window_in_group;
  const bool has_work = vec < args.count;
  UNRAVEL(coords, vec, args.vectors);
  coords[0] *= VECTOR_WIDTH;
  Partial partials[VECTOR_WIDTH];
  UNROLLED(lane, VECTOR_WIDTH)
    partials[lane] = partial_of(IDENTITY, first_position(moved(coords, 0, lane)));
  if (has_work) reduce_own_taps(coords, thread_in_window, threads_per_window, partials);
  tree_reduce(thread_in_window, threads_per_window, spacing, partials);
  if (has_work && thread_in_window == 0) store_results(coords, partials);
}
