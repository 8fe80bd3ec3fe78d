// The kernel of every operator in the reduction table. A team of threads reduces each row of src
// (see rows.h). In a split reduction, the first pass writes a partial result for each split of a
// row, and the second pass reduces those.
#include "ops/core/row_mapping/rows.glsl"
#include "ops/reduction/reduce/reduction_state.glsl"

State combine(State a, State b) {
  precise State both = COMBINE;
  return both;
}

#define TEAM_FUNCTION combine_in_team
#define TEAM_STATE State
#define TEAM_COMBINE combine
#define TEAM_SHUFFLE shuffle_state
#include "ops/core/row_mapping/team_reduce.glsl"

#if READS_PARTIALS
#define Element State

void fetch(index_t offset, out State loaded[1]) {
  loaded[0].value = load(src, offset);
#if HAS_COUNT
  loaded[0].count = index_t(load(counts, offset));
#endif
#if HAS_M2
  loaded[0].m2 = load(m2s, offset);
#endif
}

State update(State a, State partial, index_t position) { return combine(a, partial); }
#else
#define Element VALUE(src)

void fetch(index_t offset, out Element loaded[VECTOR_WIDTH]) { load_vector(src, offset, loaded); }

State update(State a, Element element, index_t position) {
#ifdef TAKES_MODULUS
  const T x = math_hypot(T(element.x), T(element.y));
#else
  const T x = CASTS_INPUT != 0 ? ROUNDED(COMPUTE_DTYPE, element) : T(element);
#endif
  precise State updated = UPDATE;
  return updated;
}
#endif

// A thread tile is reduced on its own before it joins the running state. This blocked summation
// keeps long sums accurate.
void reduce_tile(inout State states[VECTOR_ROWS], index_t row_start, index_t first,
                 bool is_full_tile) {
  Element elements[STEPS][VECTOR_WIDTH];
  UNROLLED(step, STEPS) {
    const index_t position = first + step * step_length();
    LOCATE_IN_ROW(offset, src, is_full_tile ? position : clamp_to_row(position));
    fetch(row_start + offset, elements[step]);
  }
  UNROLLED(row, VECTOR_ROWS) {
    State tile_state = IDENTITY;
    UNROLLED(step, STEPS) {
      const index_t position = first + step * step_length();
      State updated = tile_state;
      UNROLLED(lane, VECTOR_COLUMNS)
        updated = update(updated, elements[step][row + lane], position + lane);
      tile_state = replaced_if(is_full_tile || position < args.row_length, tile_state, updated);
    }
    states[row] = combine(states[row], tile_state);
  }
}

#if WRITES_PARTIALS
void finish(State a, index_t row, index_t split) {
  const index_t offset = split * args.row_count + row;
  store(dst, offset, a.value);
#if HAS_COUNT
  store(counts, offset, a.count);
#endif
#if HAS_M2
  store(m2s, offset, a.m2);
#endif
}
#else
void finish(State a, index_t row, index_t split) {
  const T divisor = args.divisor;
  LOCATE_ROW(offset, dst, row);
  store(dst, offset, FINISH);
#ifdef FINISH_SECOND
  LOCATE_ROW(second_offset, second, row);
  store(second, second_offset, FINISH_SECOND);
#endif
}
#endif

void main() {
  const ThreadWork work = thread_work();
  LOCATE_ROW(row_start, src, work.row);

  State states[VECTOR_ROWS];
  UNROLLED(row, VECTOR_ROWS) states[row] = IDENTITY;
  if (!work.is_padding) {
    index_t first = work.first;
    for (; first + (STEPS - 1) * step_length() < args.row_length; first += tile_stride()) {
      reduce_tile(states, row_start, first, true);
    }
    if (first < args.row_length) reduce_tile(states, row_start, first, false);
  }

  UNROLLED(row, VECTOR_ROWS) states[row] = combine_in_team(states[row]);
  if (work.is_padding || !work.is_leader) return;
  UNROLLED(row, VECTOR_ROWS) finish(states[row], work.row + row, work.split);
}
