// A scatter that reduces into the table with atomics. The source is taken as a matrix, and a thread
// has one column of STEPS rows. Where consecutive rows have one destination, as with sorted or few
// indices, it combines them first and needs one atomic for them all.
#include "ops/indexing/gather_scatter/locator.glsl"
#include "ops/indexing/gather_scatter/scatter_source.glsl"

void commit(index_t offset, T value) {
#if COMBINE == SUM
  atomic_add(table, offset, value);
#else
  ATOMIC_UPDATE(table, offset, current, combined(current, value))
#endif
}

void main() {
  index_t row_block = thread_index();
  const index_t column = take_remainder(row_block, args.width);
  if (row_block >= args.row_blocks) return;

  Location locations[STEPS];
  T values[STEPS];
  UNROLLED(step, STEPS) {
    const index_t row = row_block * STEPS + step;
    const index_t position = min(row, args.rows - 1) * args.width.value + column;
    locations[step] = locate(min(position, args.count - 1));
    locations[step].is_selected =
        locations[step].is_selected && row < args.rows && position < args.count;
    values[step] = contribution(locations[step].in_dense);
  }

  UNROLLED(step, STEPS) {
    const uint next = min(step + 1, STEPS - 1);
    if (locations[step].is_selected) {
      if (next > step && locations[next].is_selected &&
          locations[next].in_table == locations[step].in_table) {
        values[next] = combined(values[step], values[next]);
      } else {
        commit(locations[step].in_table, values[step]);
      }
    }
    keep_bad_index(locations[0], locations[step]);
  }
  report_bad_index(locations[0]);
}
