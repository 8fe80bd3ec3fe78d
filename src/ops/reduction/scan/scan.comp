// A team walks its slice of a row a batch at a time, carrying the total so far. Where rows have
// several slices, an earlier pass that WRITES_TOTALS tells each what comes before it.
//
// A thread's elements form CHAINS of LINKS neighbours in a row. Along rows, each run is a chain,
// and members take turns at them. Across rows, a member takes STEPS positions together, and has a
// chain in each of its rows. Either way, neighbouring threads touch neighbouring memory.
#if IS_ACROSS
#define CHAINS ACROSS
#define LINKS STEPS
#define LINK(states, chain, link) states[link][chain]
#else
#define CHAINS STEPS
#define LINKS ALONG
#define LINK(states, chain, link) states[chain][link]
#endif
#define ROW_OF(chain) (chain % ACROSS)

#include "ops/reduction/scan/team_scan.glsl"

index_t position_of(Share share, index_t batch, uint step) {
  return batch + (IS_ACROSS != 0 ? share.member * STEPS + step
                                 : step * step_length() + share.member * ALONG);
}

void load_batch(Share share, index_t row_start, index_t batch,
                out State states[STEPS][VECTOR_WIDTH]) {
  VALUE(src) runs[STEPS][VECTOR_WIDTH];
  UNROLLED(step, STEPS) {
    load_vector(src, row_start + within_row(position_of(share, batch, step)) * args.src_stride,
                runs[step]);
  }
  UNROLLED(step, STEPS) {
    const index_t position = position_of(share, batch, step);
    UNROLLED(lane, VECTOR_WIDTH) {
      const T x = CASTS != 0 ? ROUNDED(COMPUTE_DTYPE, runs[step][lane]) : T(runs[step][lane]);
      states[step][lane] =
          position < args.row_length ? STATE(x, position + lane % ALONG) : identity();
    }
  }
}

index_t slice_begin(Share share) { return share.slice * args.batches * batch_length(); }

index_t slice_end(Share share) {
  return min(slice_begin(share) + args.batches * batch_length(), args.row_length);
}

#if WRITES_TOTALS
void main() {
  const Share share = thread_share();
  LOCATE_ROW(src_start, src, share.row);
  State sums[CHAINS], before[CHAINS];
  UNROLLED(chain, CHAINS) sums[chain] = identity();
  for (index_t batch = slice_begin(share); batch < slice_end(share); batch += batch_length()) {
    State states[STEPS][VECTOR_WIDTH];
    load_batch(share, src_start, batch, states);
    UNROLLED(chain, CHAINS)
      UNROLLED(link, LINKS) {
        sums[ROW_OF(chain)] = combine(sums[ROW_OF(chain)], LINK(states, chain, link));
      }
  }
  scan_team(sums, before);
  if (!share.leads || share.is_spare) return;
  UNROLLED(row, ACROSS) {
    const index_t at = share.slice * args.row_count + share.row + row;
    store(totals, at, sums[row].value);
#if HAS_POSITIONS
    store(total_positions, at, sums[row].position);
#endif
  }
}
#else
// The first ACROSS of `carried` become the totals of the earlier slices of the thread's rows.
void begin_slice(Share share, out State carried[CHAINS]) {
  UNROLLED(chain, CHAINS) carried[chain] = identity();
#if READS_TOTALS
  for (index_t slice = share.member; slice < share.slice; slice += 1u << args.team_bits) {
    UNROLLED(row, ACROSS) {
      const index_t at = slice * args.row_count + share.row + row;
      const State total = STATE(load(totals, at), index_t(load(total_positions, at)));
      carried[row] = combine(carried[row], total);
    }
  }
  State before[CHAINS];
  scan_team(carried, before);
#endif
}

void scan_batch(inout State states[STEPS][VECTOR_WIDTH], inout State carried[CHAINS]) {
  State sums[CHAINS], before[CHAINS];
  UNROLLED(chain, CHAINS) {
    UNROLLED(link, LINKS) {
      const State state = LINK(states, chain, link);
      sums[chain] = link == 0 ? state : combine(sums[chain], state);
      LINK(states, chain, link) = sums[chain];
    }
  }
  scan_team(sums, before);
  UNROLLED(chain, CHAINS) {
    const State earlier = combine(carried[ROW_OF(chain)], before[chain]);
    UNROLLED(link, LINKS) LINK(states, chain, link) = combine(earlier, LINK(states, chain, link));
    carried[ROW_OF(chain)] = combine(carried[ROW_OF(chain)], sums[chain]);
  }
}

#define STORE_FIELD(b, row_start, position, run, field)                     \
  {                                                                         \
    VALUE(b) fields[VECTOR_WIDTH];                                          \
    UNROLLED(lane, VECTOR_WIDTH) fields[lane] = VALUE(b)(run[lane].field);  \
    store_vector(b, row_start + position * args.PASTE(b, _stride), fields); \
  }

void main() {
  const Share share = thread_share();
  LOCATE_ROW(src_start, src, share.row);
  LOCATE_ROW(dst_start, dst, share.row);
#if HAS_POSITIONS
  LOCATE_ROW(positions_start, positions, share.row);
#endif
  State carried[CHAINS];
  begin_slice(share, carried);
  for (index_t batch = slice_begin(share); batch < slice_end(share); batch += batch_length()) {
    State states[STEPS][VECTOR_WIDTH];
    load_batch(share, src_start, batch, states);
    scan_batch(states, carried);
    UNROLLED(step, STEPS) {
      const index_t at = position_of(share, batch, step);
      if (at < args.row_length && !share.is_spare) {
        STORE_FIELD(dst, dst_start, at, states[step], value);
#if HAS_POSITIONS
        STORE_FIELD(positions, positions_start, at, states[step], position);
#endif
      }
    }
  }
}
#endif
