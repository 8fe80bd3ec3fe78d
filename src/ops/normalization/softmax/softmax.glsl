// What softmax and its gradient share. A team of threads takes each row (see reduce/rows.glsl). A
// thread keeps its last batch in registers, so only a row too long for one batch is read twice.
//
// A few long rows are cut into slices. One pass then WRITES_PARTIALS, and in the next every team
// READS_PARTIALS of its whole row.
#include "ops/core/math/math.glsl"
#include "ops/core/rows/team_sum.glsl"

// The built-in is far more accurate than a 16-bit result can show.
#if IS_COARSE
#define exponential exp
#else
#define exponential math_exp
#endif

index_t partial_of(Share share, index_t slice) { return (share.row * args.slices + slice) * 2; }

// The slices whose partials a thread reads for its team.
#define EACH_SLICE(slice, share) \
  for (index_t slice = share.member; slice < args.slices; slice += 1u << args.team_bits)

// Where a thread's last batch starts.
index_t last_batch(Share share) {
  index_t first = share.first;
  while (first + batch_spacing() < args.row_length) first += batch_spacing();
  return first;
}
