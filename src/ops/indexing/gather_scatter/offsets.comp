// Resolves indices to flat offsets in the table, one for each thread. They are the sort keys of a
// deterministic scatter, or stand in for more index tensors than a kernel takes.
#include "ops/indexing/gather_scatter/locator.glsl"

void main() {
  if (thread_index() >= args.count) return;
  const Location location = locate(thread_index());
  store(offsets, location.in_dense, location.is_selected ? location.in_table : args.extent);
  report_bad_index(location);
}
