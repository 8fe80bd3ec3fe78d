// Any windows. A team of threads shares out the taps of one window, and merges what they find
// through shared memory. Where axis 0 is not pooled, a team makes a run of outputs along it.
// Threads are numbered so that neighbours read neighbouring memory: by member if axis 0 is pooled,
// and by team if it is not.
#include "ops/image/pooling/reduction.glsl"

#define VECTOR_WIDTH STORE_RUN

shared Partial found[VECTOR_WIDTH][THREADS];

// A tap beyond the window's end loads the input's first run, and yields NEUTRAL.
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
    elements[lane] = partial_of(is_inside ? value : NEUTRAL, position + position_along(0, lane));
  }
}

void reduce_share(index_t place[AXES], uint member, uint members,
                  inout Partial partials[VECTOR_WIDTH]) {
  Span spans[AXES];
  UNROLLED(axis, AXES) spans[axis] = span_of(axis, place[axis]);
  for (index_t tap = member; tap < args.tap_count; tap += BATCH * members) {
    Partial elements[BATCH][VECTOR_WIDTH];
    UNROLLED(step, BATCH) load_tap(spans, tap + step * members, elements[step]);
    UNROLLED(step, BATCH)
      UNROLLED(lane, VECTOR_WIDTH) append(partials[lane], elements[step][lane]);
  }
}

// Leaves the team's result with member 0. Members are `spacing` threads apart.
void merge_team(uint member, uint members, uint spacing, inout Partial partials[VECTOR_WIDTH]) {
  const uint thread = gl_LocalInvocationID.x;
  for (uint kept = members / 2; kept > 0; kept /= 2) {
    if (member >= kept && member < 2 * kept)
      UNROLLED(lane, VECTOR_WIDTH) found[lane][thread] = partials[lane];
    barrier();
    if (member < kept)
      UNROLLED(lane, VECTOR_WIDTH) merge(partials[lane], found[lane][thread + kept * spacing]);
  }
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  const uint members = uint(args.members), teams = THREADS >> findLSB(members);
  const uint spacing = IS_POOLED[0] != 0 ? 1 : teams;
  const uint member = thread >> findLSB(spacing) & members - 1;
  const uint team = IS_POOLED[0] != 0 ? thread >> findLSB(members) : thread & teams - 1;

  const index_t run = group_index() * teams + team;
  const bool has_work = run < args.count;
  UNRAVEL(place, run, args.runs);
  place[0] *= VECTOR_WIDTH;
  Partial partials[VECTOR_WIDTH];
  UNROLLED(lane, VECTOR_WIDTH)
    partials[lane] = partial_of(NEUTRAL, first_position(moved(place, 0, lane)));
  if (has_work) reduce_share(place, member, members, partials);
  merge_team(member, members, spacing, partials);
  if (has_work && member == 0) store_results(place, partials);
}
