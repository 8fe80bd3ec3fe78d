// Writes the offset in the table of each place of a selection. A thread does one.
#include "ops/indexing/gather_scatter/locator.glsl"

void main() {
  if (thread_index() >= args.count) return;
  const Place place = locate(thread_index());
  store(offsets, place.in_dense, place.is_picked ? place.in_table : args.extent);
  report_refusal(place);
}
