// A deterministic scatter, as a segmented reduction over slices that are stably sorted by
// destination. A thread has one element of one slice. The first slice for each destination reduces
// all that go there, in the order of the source, so there are no atomics.
#include "ops/core/loop_nest.glsl"
#include "ops/indexing/gather_scatter/scatter_source.glsl"

void main() {
  index_t slice = thread_index();
  const index_t element = take_remainder(slice, args.slice_elements);
  if (slice >= args.slices) return;
  const VALUE(offsets) offset = load(offsets, slice);
  if (index_t(offset) == args.extent) return;
  if (slice > 0 && load(offsets, slice - 1) == offset) return;

  UNRAVEL(within, element, args.inner_sizes);
  LOCATE(in_dense, within, args.dense_inner_strides);
  LOCATE(in_table, within, args.table_inner_strides);
  in_table += index_t(offset);
  T current = load(table, in_table);
  for (; slice < args.slices && load(offsets, slice) == offset; ++slice) {
    UNRAVEL(coordinates, index_t(load(order, slice)), args.outer_sizes);
    LOCATE(start, coordinates, args.dense_outer_strides);
    current = combined(current, contribution(start + in_dense));
  }
  store(table, in_table, current);
}
