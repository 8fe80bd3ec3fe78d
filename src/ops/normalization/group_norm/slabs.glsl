// Maps the threads of group norm's forward kernels to a slab; slabs.h defines the terms. A thread
// keeps to one column, and takes every `rows`th line, STEPS of them at a time: its tile. To merge
// statistics, the threads form a team for each of the slab's groups.
#include "ops/core/math/math.glsl"
#include "ops/normalization/moments.glsl"
#include "ops/normalization/norm.glsl"

const uint PART_WIDTH = VECTOR_WIDTH / PARTS;

struct Place {
  index_t image;
  index_t slab;  // within the image
  index_t split;
  index_t column;
  index_t row;
  index_t start;  // the offset of the column's line 0
  index_t first_line;
  index_t end_line;  // of the split; 0 for a spare thread, which only loads and joins its team
};

Place find_place() {
  Place place;
  place.image = group_index();
  place.slab = take_remainder(place.image, args.slabs);
  place.split = take_remainder(place.image, args.slab_splits);
  const index_t busy_threads = args.rows.value * args.columns.value;
  const index_t thread = min(index_t(local_index()), busy_threads - 1);
#if IS_PLANAR
  place.column = thread;
  place.row = take_remainder(place.column, args.rows);
  const index_t column_stride = args.lines * VECTOR_WIDTH;
#else
  place.row = thread;
  place.column = take_remainder(place.row, args.columns);
  const index_t column_stride = VECTOR_WIDTH;
#endif
  place.start = place.image * args.sample_stride +
                (place.slab * args.columns.value + place.column) * column_stride;
  place.first_line = place.split * args.split_lines + place.row;
  place.end_line =
      local_index() < busy_threads ? min((place.split + 1) * args.split_lines, args.lines) : 0;
  return place;
}

index_t tile_lines() { return args.rows.value * STEPS; }
index_t line_of(index_t first, uint step) { return first + step * args.rows.value; }

// Loads without branches around them overlap best, so one past the end repeats the last line.
index_t clamped_line(index_t first, uint step) { return min(line_of(first, step), args.lines - 1); }

index_t offset_of(Place place, index_t line) {
  return place.start + line * (IS_PLANAR != 0 ? VECTOR_WIDTH : args.channels);
}

T tile[STEPS][VECTOR_WIDTH];

void load_tile(Place place, index_t first) {
  UNROLLED(step, STEPS) load_vector(src, offset_of(place, clamped_line(first, step)), tile[step]);
}

uint team_size() { return 1u << args.team_bits; }
uint team_rank() { return local_index() & (team_size() - 1); }

// The team's group, within the slab. A spare team repeats the last.
index_t team_group() { return min(index_t(local_index() >> args.team_bits), args.slab_groups - 1); }

bool leads_a_group() {
  return team_rank() == 0 && (local_index() >> args.team_bits) < args.slab_groups;
}

// The team's group, among those of all samples.
index_t global_group(Place place) {
  return (place.image * args.slabs.value + place.slab) * args.slab_groups + team_group();
}
