// An inclusive scan (prefix sum) along each row. A team walks its split of a row a tile at a time,
// carrying the running total. Rows with several splits use reduce-then-scan: a first pass
// WRITES_PARTIALS, the total of each split, and the second starts each split from those before it.
//
// A thread tile is SCANS serial scans, each of ITEMS consecutive elements of a row. Along rows,
// each vector is one scan, and threads take vectors in turn. Across rows, a thread takes STEPS
// consecutive positions, and has one scan in each of its rows. Either way, accesses coalesce.
#if IS_ACROSS
#define SCANS VECTOR_ROWS
#define ITEMS STEPS
#define ITEM(states, scan, item) states[item][scan]
#else
#define SCANS STEPS
#define ITEMS VECTOR_COLUMNS
#define ITEM(states, scan, item) states[scan][item]
#endif
#define ROW_OF(scan) (scan % VECTOR_ROWS)

#include "ops/reduction/scan/team_scan.glsl"

index_t position_of(ThreadWork work, index_t tile_start, uint step) {
  return tile_start + (IS_ACROSS != 0 ? work.team_rank * STEPS + step
                                      : step * step_length() + work.team_rank * VECTOR_COLUMNS);
}

void load_tile(ThreadWork work, index_t row_start, index_t tile_start,
               out State states[STEPS][VECTOR_WIDTH]) {
  VALUE(src) loaded[STEPS][VECTOR_WIDTH];
  UNROLLED(step, STEPS) {
    load_vector(src,
                row_start + clamp_to_row(position_of(work, tile_start, step)) * args.src_stride,
                loaded[step]);
  }
  UNROLLED(step, STEPS) {
    const index_t position = position_of(work, tile_start, step);
    UNROLLED(lane, VECTOR_WIDTH) {
      const T x = CASTS != 0 ? ROUNDED(COMPUTE_DTYPE, loaded[step][lane]) : T(loaded[step][lane]);
      states[step][lane] =
          position < args.row_length ? STATE(x, position + lane % VECTOR_COLUMNS) : identity();
    }
  }
}

index_t split_begin(ThreadWork work) { return work.split * args.tiles * tile_length(); }

index_t split_end(ThreadWork work) {
  return min(split_begin(work) + args.tiles * tile_length(), args.row_length);
}

#if WRITES_PARTIALS
void main() {
  const ThreadWork work = thread_work();
  LOCATE_ROW(src_start, src, work.row);
  State aggregates[SCANS], prefix[SCANS];
  UNROLLED(scan, SCANS) aggregates[scan] = identity();
  for (index_t tile_start = split_begin(work); tile_start < split_end(work);
       tile_start += tile_length()) {
    State states[STEPS][VECTOR_WIDTH];
    load_tile(work, src_start, tile_start, states);
    UNROLLED(scan, SCANS)
      UNROLLED(item, ITEMS) {
        aggregates[ROW_OF(scan)] = combine(aggregates[ROW_OF(scan)], ITEM(states, scan, item));
      }
  }
  scan_in_team(aggregates, prefix);
  if (!work.is_leader || work.is_padding) return;
  UNROLLED(row, VECTOR_ROWS) {
    const index_t at = work.split * args.row_count + work.row + row;
    store(partials, at, aggregates[row].value);
#if HAS_POSITIONS
    store(partial_positions, at, aggregates[row].position);
#endif
  }
}
#else
// Sets the first VECTOR_ROWS of `carry` to the totals of the earlier splits of the thread's rows.
void load_carry(ThreadWork work, out State carry[SCANS]) {
  UNROLLED(scan, SCANS) carry[scan] = identity();
#if READS_PARTIALS
  for (index_t split = work.team_rank; split < work.split; split += 1u << args.team_bits) {
    UNROLLED(row, VECTOR_ROWS) {
      const index_t at = split * args.row_count + work.row + row;
      const State partial = STATE(load(partials, at), index_t(load(partial_positions, at)));
      carry[row] = combine(carry[row], partial);
    }
  }
  State prefix[SCANS];
  scan_in_team(carry, prefix);
#endif
}

void scan_tile(inout State states[STEPS][VECTOR_WIDTH], inout State carry[SCANS]) {
  State aggregates[SCANS], prefix[SCANS];
  UNROLLED(scan, SCANS) {
    UNROLLED(item, ITEMS) {
      const State state = ITEM(states, scan, item);
      aggregates[scan] = item == 0 ? state : combine(aggregates[scan], state);
      ITEM(states, scan, item) = aggregates[scan];
    }
  }
  scan_in_team(aggregates, prefix);
  UNROLLED(scan, SCANS) {
    const State earlier = combine(carry[ROW_OF(scan)], prefix[scan]);
    UNROLLED(item, ITEMS) ITEM(states, scan, item) = combine(earlier, ITEM(states, scan, item));
    carry[ROW_OF(scan)] = combine(carry[ROW_OF(scan)], aggregates[scan]);
  }
}

#define STORE_FIELD(b, row_start, position, vector_states, field)                    \
  {                                                                                  \
    VALUE(b) fields[VECTOR_WIDTH];                                                   \
    UNROLLED(lane, VECTOR_WIDTH) fields[lane] = VALUE(b)(vector_states[lane].field); \
    store_vector(b, row_start + position * args.PASTE(b, _stride), fields);          \
  }

void main() {
  const ThreadWork work = thread_work();
  LOCATE_ROW(src_start, src, work.row);
  LOCATE_ROW(dst_start, dst, work.row);
#if HAS_POSITIONS
  LOCATE_ROW(positions_start, positions, work.row);
#endif
  State carry[SCANS];
  load_carry(work, carry);
  for (index_t tile_start = split_begin(work); tile_start < split_end(work);
       tile_start += tile_length()) {
    State states[STEPS][VECTOR_WIDTH];
    load_tile(work, src_start, tile_start, states);
    scan_tile(states, carry);
    UNROLLED(step, STEPS) {
      const index_t at = position_of(work, tile_start, step);
      if (at < args.row_length && !work.is_padding) {
        STORE_FIELD(dst, dst_start, at, states[step], value);
#if HAS_POSITIONS
        STORE_FIELD(positions, positions_start, at, states[step], position);
#endif
      }
    }
  }
}
#endif
