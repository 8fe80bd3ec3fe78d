// Combines a dense view into the places of a table, with atomics. Positions are laid out in rows,
// and a thread takes one column of STEPS rows. Where neighbouring rows go to one place, as with
// sorted or few indices, it joins them first and needs one atomic for them all.
#include "ops/indexing/gather_scatter/locator.glsl"
#include "ops/indexing/gather_scatter/scatter_source.glsl"

void commit(index_t offset, T value) {
#if COMBINE == SUM
  atomic_add(table, offset, value);
#else
  ATOMIC_UPDATE(table, offset, held, combined(held, value))
#endif
}

void main() {
  index_t band = thread_index();
  const index_t column = take_remainder(band, args.width);
  if (band >= args.bands) return;

  Place places[STEPS];
  T values[STEPS];
  UNROLLED(step, STEPS) {
    const index_t row = band * STEPS + step;
    const index_t position = min(row, args.rows - 1) * args.width.value + column;
    places[step] = locate(min(position, args.count - 1));
    places[step].is_picked = places[step].is_picked && row < args.rows && position < args.count;
    values[step] = contribution(places[step].in_dense);
  }

  UNROLLED(step, STEPS) {
    const uint next = min(step + 1, STEPS - 1);
    if (places[step].is_picked) {
      if (next > step && places[next].is_picked && places[next].in_table == places[step].in_table) {
        values[next] = combined(values[step], values[next]);
      } else {
        commit(places[step].in_table, values[step]);
      }
    }
    keep_refusal(places[0], places[step]);
  }
  report_refusal(places[0]);
}
