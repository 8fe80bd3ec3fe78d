// The address calculation of gather and scatter, with bounds checks. It maps a position in a
// selection to an offset in the dense view and one in the table.
#include "ops/core/loop_nest.glsl"

struct Location {
  index_t in_dense;
  index_t in_table;
  bool is_selected;  // otherwise `in_table` means nothing
  bool is_out_of_range;
  int64_t bad_index;
  index_t bad_index_limit;
};

// This has no branch, so that the loads of several locations' indices can overlap.
void apply_index(inout Location location, int64_t index, index_t limit, index_t step) {
  const int64_t wrapped = index + int64_t(index < 0 && args.wraps != 0 ? limit : 0);
  const bool is_inside = uint64_t(wrapped) < uint64_t(limit);
#if SKIPS
  const bool is_skipped = uint64_t(index) == args.skipped;
#else
  const bool is_skipped = false;
#endif
  const bool is_out_of_range = !is_inside && !is_skipped;
  location.in_table += index_t(wrapped) * step;
  location.is_selected = location.is_selected && is_inside && !is_skipped;
  location.is_out_of_range = location.is_out_of_range || is_out_of_range;
  location.bad_index = is_out_of_range ? index : location.bad_index;
  location.bad_index_limit = is_out_of_range ? limit : location.bad_index_limit;
}

#define APPLY_INDEX_TENSOR(number, values)                                                         \
  {                                                                                                \
    LOCATE(offset, coordinates, args.PASTE(values, _strides));                                     \
    apply_index(location, int64_t(load(values, offset)), args.limits[number], args.steps[number]); \
  }

Location locate(index_t position) {
  UNRAVEL(coordinates, position, args.sizes);
  LOCATE(in_dense, coordinates, args.dense_strides);
  LOCATE(in_table, coordinates, args.table_strides);
  Location location = Location(in_dense, in_table, true, false, 0, 0);
#if INDEX_TENSORS > 0
  APPLY_INDEX_TENSOR(0, index_a)
#endif
#if INDEX_TENSORS > 1
  APPLY_INDEX_TENSOR(1, index_b)
#endif
#if INDEX_TENSORS > 2
  APPLY_INDEX_TENSOR(2, index_c)
#endif
#if INDEX_TENSORS > 3
  APPLY_INDEX_TENSOR(3, index_d)
#endif
  return location;
}

// Keeps in `kept` whichever of the two has an index out of range, so that a thread reports once.
void keep_bad_index(inout Location kept, Location location) {
  if (location.is_out_of_range) kept = location;
}

void report_bad_index(Location location) {
  if (location.is_out_of_range) report(location.bad_index, int64_t(location.bad_index_limit));
}
