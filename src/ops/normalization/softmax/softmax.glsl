// What softmax and its gradient share. A team of threads takes each row (see rows.h). A thread
// keeps its last tile in registers, so only a row longer than one tile is read twice.
//
// A few long rows are split among workgroups. One pass then WRITES_PARTIALS, and in the next every
// team READS_PARTIALS of its whole row.
#include "ops/core/math/math.glsl"
#include "ops/core/row_mapping/team_sum.glsl"

// For a 16-bit result, the built-in exp is more than accurate enough.
#if USES_BUILTIN_EXP
#define exponential exp
#else
#define exponential math_exp
#endif

index_t partial_offset(ThreadWork work, index_t split) {
  return (work.row * args.splits + split) * 2;
}

// Loops over the splits whose partial results a thread reads for its team.
#define EACH_SPLIT(split, work) \
  for (index_t split = work.team_rank; split < args.splits; split += 1u << args.team_bits)

// Where a thread's last tile starts.
index_t last_tile(ThreadWork work) {
  index_t first = work.first;
  while (first + tile_stride() < args.row_length) first += tile_stride();
  return first;
}
