// SpMM of a CSR matrix. A unit is one of its rows, or with TAKES_PIECES one piece of its entries.
// A team reduces one vector of a unit's results: its members take the entries in turn. The teams of
// neighbouring vectors are interleaved as lanes, so that they read a dense row together.
#include "ops/sparse/product.glsl"

// The numbers are those of ops::Combine.
#define IS_SUM (COMBINE == 1)
#define IS_MAXIMUM (COMBINE == 3)

T results[VECTOR_WIDTH];
shared T shared_results[VECTOR_WIDTH][THREADS];

#if IS_SUM
#define TAKE(i, term, entry) results[i] += (term)
#else
index_t best_entries[VECTOR_WIDTH];
shared index_t shared_entries[VECTOR_WIDTH][THREADS];

// NaN beats every number, and the first entry wins a tie.
bool beats(T term, index_t entry, T best, index_t best_entry) {
  if (term == best || (isnan(term) && isnan(best))) return entry < best_entry;
  return isnan(term) || (IS_MAXIMUM ? term > best : term < best);
}

#define TAKE(i, term, entry)                             \
  if (beats(term, entry, results[i], best_entries[i])) { \
    results[i] = term;                                   \
    best_entries[i] = entry;                             \
  }
#endif

// Whatever is stored there, the result lies among the entries.
index_t offset_at(index_t row) {
  return index_t(min(uint64_t(load(offsets, row)), uint64_t(args.entries)));
}

// Takes the entries from `begin` to `end`, but for the `gap` that starts at `gap_begin`.
void take_entries(index_t begin, index_t end, index_t gap_begin, index_t gap, index_t member,
                  index_t column) {
  const index_t stop = end - gap;
  // A report would be a branch between the loads.
  int64_t bad_index = 0;
  for (index_t first = begin + member; first < stop; first += STEPS * args.team.value) {
    index_t entries[STEPS];
    T scales[STEPS], vectors[STEPS][VECTOR_WIDTH];
    UNROLLED(step, STEPS) {
      const index_t place = min(first + step * args.team.value, stop - 1);
      entries[step] = place < gap_begin ? place : place + gap;
      const int64_t index = int64_t(load(indices, entries[step]));
      const bool is_valid = uint64_t(index) < uint64_t(args.depth);
      bad_index = is_valid ? bad_index : index;
      load_vector(dense, (is_valid ? index_t(index) : 0) * args.columns + column, vectors[step]);
#if HAS_VALUES
      scales[step] = load(values, entries[step]);
#endif
    }
    UNROLLED(step, STEPS) {
      const bool is_wanted = first + step * args.team.value < stop;
      UNROLLED(i, VECTOR_WIDTH) {
#if HAS_VALUES
        const T term = PRODUCT_OF(scales[step], vectors[step][i]);
#else
        const T term = vectors[step][i];
#endif
        // An entry that is taken twice changes no extremum.
        const T counted = is_wanted || !IS_SUM ? term : T(0);
        TAKE(i, counted, entries[step]);
      }
    }
  }
  check_index(bad_index, args.depth);
}

#if TAKES_PIECES
// Returns whether the piece lies within one row. Nothing reads the results of any other.
bool take_unit(index_t piece, index_t member, index_t column) {
  const index_t begin = piece * args.piece_entries.value, end = begin + args.piece_entries.value;
  index_t low = 0;
  for (index_t high = args.rows; low < high;) {
    const index_t middle = low + (high - low) / 2;
    if (offset_at(middle) <= begin) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (offset_at(low) < end) return false;
  take_entries(begin, end, end, 0, member, column);
  return true;
}
#else
void take_partials(index_t begin, index_t end, index_t member, index_t column) {
  for (index_t first = begin + member; first < end; first += STEPS * args.team.value) {
    UNROLLED(step, STEPS) {
      const index_t piece = first + step * args.team.value;
      const index_t at = min(piece, end - 1) * args.columns + column;
      T vector[VECTOR_WIDTH];
      load_vector(partials, at, vector);
      UNROLLED(i, VECTOR_WIDTH) {
        const T counted = piece < end || !IS_SUM ? vector[i] : T(0);
        TAKE(i, counted, index_t(load(partial_winners, at + i)));
      }
    }
  }
}

bool take_unit(index_t row, index_t member, index_t column) {
  const index_t begin = offset_at(row), end = max(offset_at(row + 1), begin);
  const index_t piece_entries = args.piece_entries.value;
  const index_t first_piece = (begin + piece_entries - 1) / piece_entries;
  const index_t end_piece = max(quotient(end, args.piece_entries), first_piece);
  take_entries(begin, end, first_piece * piece_entries, (end_piece - first_piece) * piece_entries,
               member, column);
  take_partials(first_piece, end_piece, member, column);
  return true;
}
#endif

// Leaves the team's results with its first member. Each round has slots of its own.
void reduce_team(uint member) {
  const uint own = gl_LocalInvocationID.x;
  uint distance = uint(args.team.value);
  do {
    distance /= 2;
    if (member >= distance && member < 2 * distance) {
      UNROLLED(i, VECTOR_WIDTH) {
        shared_results[i][own] = results[i];
#if !IS_SUM
        shared_entries[i][own] = best_entries[i];
#endif
      }
    }
    barrier();
    if (member < distance) {
      const uint other = own + distance * uint(args.lanes.value);
      UNROLLED(i, VECTOR_WIDTH) {
        TAKE(i, shared_results[i][other], shared_entries[i][other]);
      }
    }
  } while (distance > 1);
}

void main() {
  index_t unit = thread_index();
  const index_t lane = take_remainder(unit, args.lanes);
  const index_t member = take_remainder(unit, args.team);
  const index_t block = take_remainder(unit, args.blocks);
  const index_t column = (block * args.lanes.value + lane) * VECTOR_WIDTH;
  UNROLLED(i, VECTOR_WIDTH) {
#if IS_SUM
    results[i] = T(0);
#else
    results[i] = IS_MAXIMUM ? T_LOWEST : T_HIGHEST;
    best_entries[i] = args.entries;
#endif
  }

  bool has_results = thread_index() < args.count && column < args.columns;
  if (has_results) has_results = take_unit(unit, member, column);
  if (args.team.value > 1) reduce_team(uint(member));
  if (!has_results || member != 0) return;

  const index_t at = unit * args.columns + column;
#if !IS_SUM
  UNROLLED(i, VECTOR_WIDTH) {
    store(winners, at + i, best_entries[i]);
    if (best_entries[i] == args.entries) results[i] = T(0);
  }
#endif
  store_vector(dst, at, results);
}
