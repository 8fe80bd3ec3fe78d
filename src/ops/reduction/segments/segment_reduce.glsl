// Indexing for a segmented reduction and its gradient, where a thread has one feature of one
// segment.
#include "ops/indexing/gather_scatter/combine.glsl"
#include "ops/reduction/segments/bounds.glsl"

// One feature of one segment. Its elements are `args.features` apart.
struct Column {
  index_t start;
  index_t size;
};

Column own_column() {
  index_t batch = thread_index();
  const index_t feature = take_remainder(batch, args.features);
  const index_t segment = take_remainder(batch, args.segments);
  index_t begin, end;
  find_segment(batch * (args.segments.value + 1) + segment, begin, end);
  return Column((batch * args.elements + begin) * args.features.value + feature, end - begin);
}

index_t offset_in(Column column, index_t i) { return column.start + i * args.features.value; }
T element_of(Column column, index_t i) { return load(data, offset_in(column, i)); }
