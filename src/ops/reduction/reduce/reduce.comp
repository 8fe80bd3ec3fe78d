// One row of the reduction table. A team of threads takes each row of src (see rows.glsl), or a
// slice of it. Slices leave partial states, which a second pass takes as its elements.
#include "ops/core/rows/rows.glsl"
#include "ops/reduction/reduce/reduction_state.glsl"

State combine(State a, State b) {
  precise State both = COMBINE;
  return both;
}

#define TEAM_FUNCTION combine_in_team
#define TEAM_STATE State
#define TEAM_COMBINE combine
#define TEAM_SHUFFLE shuffle_state
#include "ops/core/rows/team_reduce.glsl"

#if READS_PARTIALS
#define Element State

void fetch(index_t offset, out State run[1]) {
  run[0].value = load(src, offset);
#if HAS_TALLY
  run[0].tally = index_t(load(tallies, offset));
#endif
#if HAS_SPREAD
  run[0].spread = load(spreads, offset);
#endif
}

State enter(State a, State partial, index_t position) { return combine(a, partial); }
#else
#define Element VALUE(src)

void fetch(index_t offset, out Element run[VECTOR_WIDTH]) { load_vector(src, offset, run); }

State enter(State a, Element element, index_t position) {
  const T x = CASTS_INPUT != 0 ? ROUNDED(COMPUTE_DTYPE, element) : T(element);
  precise State entered = ENTER;
  return entered;
}
#endif

// A batch is reduced on its own before it joins the rest, which keeps long sums accurate.
void take_batch(inout State states[ACROSS], index_t row_start, index_t first, bool is_whole) {
  Element elements[STEPS][VECTOR_WIDTH];
  UNROLLED(step, STEPS) {
    const index_t position = first + step * step_length();
    LOCATE_IN_ROW(offset, src, is_whole ? position : within_row(position));
    fetch(row_start + offset, elements[step]);
  }
  UNROLLED(row, ACROSS) {
    State batch = IDENTITY;
    UNROLLED(step, STEPS) {
      const index_t position = first + step * step_length();
      State entered = batch;
      UNROLLED(lane, ALONG) entered = enter(entered, elements[step][row + lane], position + lane);
      batch = replaced_if(is_whole || position < args.row_length, batch, entered);
    }
    states[row] = combine(states[row], batch);
  }
}

#if WRITES_PARTIALS
void finish(State a, index_t row, index_t slice) {
  const index_t offset = slice * args.row_count + row;
  store(dst, offset, a.value);
#if HAS_TALLY
  store(tallies, offset, a.tally);
#endif
#if HAS_SPREAD
  store(spreads, offset, a.spread);
#endif
}
#else
void finish(State a, index_t row, index_t slice) {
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
  const Share share = thread_share();
  LOCATE_ROW(row_start, src, share.row);

  State states[ACROSS];
  UNROLLED(row, ACROSS) states[row] = IDENTITY;
  if (!share.is_spare) {
    index_t first = share.first;
    for (; first + (STEPS - 1) * step_length() < args.row_length; first += batch_spacing()) {
      take_batch(states, row_start, first, true);
    }
    if (first < args.row_length) take_batch(states, row_start, first, false);
  }

  UNROLLED(row, ACROSS) states[row] = combine_in_team(states[row]);
  if (share.is_spare || !share.leads) return;
  UNROLLED(row, ACROSS) finish(states[row], share.row + row, share.slice);
}
