// From a position in a selection to an element of the dense view and its place in the table.
#include "ops/core/loop_nest.glsl"

struct Place {
  index_t in_dense;
  index_t in_table;
  bool is_picked;  // otherwise `in_table` means nothing
  bool is_refused;
  int64_t refused_index;
  index_t refused_limit;
};

// This has no branch, so that the indices of several places can be on their way at once.
void apply_index(inout Place place, int64_t index, index_t limit, index_t step) {
  const int64_t wrapped = index + int64_t(index < 0 && args.wraps != 0 ? limit : 0);
  const bool is_inside = uint64_t(wrapped) < uint64_t(limit);
#if SKIPS
  const bool is_skipped = uint64_t(index) == args.skipped;
#else
  const bool is_skipped = false;
#endif
  const bool is_refused = !is_inside && !is_skipped;
  place.in_table += index_t(wrapped) * step;
  place.is_picked = place.is_picked && is_inside && !is_skipped;
  place.is_refused = place.is_refused || is_refused;
  place.refused_index = is_refused ? index : place.refused_index;
  place.refused_limit = is_refused ? limit : place.refused_limit;
}

#define LOOK_UP(number, values)                                                                 \
  {                                                                                             \
    LOCATE(offset, coordinates, args.PASTE(values, _strides));                                  \
    apply_index(place, int64_t(load(values, offset)), args.limits[number], args.steps[number]); \
  }

Place locate(index_t position) {
  UNRAVEL(coordinates, position, args.sizes);
  LOCATE(in_dense, coordinates, args.dense_strides);
  LOCATE(in_table, coordinates, args.table_strides);
  Place place = Place(in_dense, in_table, true, false, 0, 0);
#if LOOKUPS > 0
  LOOK_UP(0, index_a)
#endif
#if LOOKUPS > 1
  LOOK_UP(1, index_b)
#endif
#if LOOKUPS > 2
  LOOK_UP(2, index_c)
#endif
#if LOOKUPS > 3
  LOOK_UP(3, index_d)
#endif
  return place;
}

// Keeps in `kept` whichever of the two was refused, so that a thread reports once.
void keep_refusal(inout Place kept, Place place) {
  if (place.is_refused) kept = place;
}

void report_refusal(Place place) {
  if (place.is_refused) report(place.refused_index, int64_t(place.refused_limit));
}
