// Which elements a thread takes, as rows.h has planned. A team of 2^team_bits threads shares a row,
// or ACROSS neighbouring rows. Its members are 2^spacing_bits threads apart, chosen so that
// neighbouring threads touch neighbouring memory. They take turns at the runs of the row.
#ifndef ROWS_GLSL
#define ROWS_GLSL
#include "ops/core/loop_nest.glsl"

#define VECTOR_WIDTH (ALONG * ACROSS)

// The positions in a row that a team covers in one step, and in one batch.
index_t step_length() { return index_t(ALONG) << args.team_bits; }
index_t batch_length() { return step_length() * STEPS; }

// From one of a thread's batches to its next.
index_t batch_spacing() { return batch_length() * args.slices; }

struct Share {
  index_t row;  // the first of ACROSS
  index_t slice;
  index_t first;  // the position in the row of the thread's first run
  uint member;    // its number in the team
  bool leads;     // one member of each team does
  bool is_spare;  // teams past the last row repeat it, to keep the barriers whole, and must not
                  // store
};

Share thread_share() {
  const uint thread = local_index();
  const uint member = bitfieldExtract(thread, args.spacing_bits, args.team_bits);
  const uint team = args.spacing_bits == 0 ? thread >> args.team_bits
                                           : bitfieldExtract(thread, 0, args.spacing_bits);
  index_t slice = group_index();
  const index_t group = take_remainder(slice, args.groups_in_slice);
  const index_t row = (group * uint(THREADS >> args.team_bits) + team) * ACROSS;
  return Share(min(row, args.row_count - ACROSS), slice, slice * batch_length() + member * ALONG,
               member, member == 0, row >= args.row_count);
}

// A position that is safe to load from. Loads without branches around them overlap best.
index_t within_row(index_t position) { return min(position, args.row_length - ALONG); }

// Declares `offset`: where a row starts in the buffer `b`.
#define LOCATE_ROW(offset, b, row)                           \
  UNRAVEL(PASTE(offset, _coordinates), row, args.kept_sizes) \
  LOCATE(offset, PASTE(offset, _coordinates), args.PASTE(b, _kept_strides))

// Declares `offset`: how far a position is from the start of its row in the buffer `b`.
#define LOCATE_IN_ROW(offset, b, position)                           \
  UNRAVEL(PASTE(offset, _coordinates), position, args.reduced_sizes) \
  LOCATE(offset, PASTE(offset, _coordinates), args.PASTE(b, _reduced_strides))

// Whether a step of the batch that starts at position `first` is still in the row.
bool is_in_row(index_t first, uint step) { return first + step * step_length() < args.row_length; }

// Moves that batch between the buffer `b` and `values[STEPS][VECTOR_WIDTH]`. Steps past the end of
// the row load its last run, and store nothing.
#define LOAD_BATCH(b, row_start, first, values)                           \
  UNROLLED(step, STEPS) {                                                 \
    LOCATE_IN_ROW(offset, b, within_row((first) + step * step_length())); \
    load_vector(b, (row_start) + offset, values[step]);                   \
  }
#define STORE_BATCH(b, row_start, first, values)                                     \
  UNROLLED(step, STEPS) {                                                            \
    LOCATE_IN_ROW(offset, b, (first) + step * step_length());                        \
    if (is_in_row(first, step)) store_vector(b, (row_start) + offset, values[step]); \
  }

#define EACH_IN_BATCH(step, lane) \
  UNROLLED(step, STEPS)           \
    UNROLLED(lane, VECTOR_WIDTH)

#endif
