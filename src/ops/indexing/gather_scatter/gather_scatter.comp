// Moves bits between a dense view and the places of a table, in either direction. A thread moves
// STEPS runs of VECTOR_WIDTH elements, a workgroup's width apart: first all indices, then all
// loads.
#include "ops/indexing/gather_scatter/locator.glsl"

#if WRITES_TABLE && table_BYTES == 8
// A driver may store a vector a word at a time, and two writers of one place would then tear it.
layout(buffer_reference, buffer_reference_align = 8) restrict writeonly buffer Whole {
  uint64_t element;
};

void store_in_table(index_t offset, uvec4 words) {
  if (!may_touch(table, offset, VECTOR_WIDTH)) return;
  UNROLLED(lane, VECTOR_WIDTH) {
    Whole(address_of(table) + uint64_t(offset + lane) * 8).element =
        packUint2x32(lane == 0 ? words.xy : words.zw);
  }
}
#elif WRITES_TABLE
void store_in_table(index_t offset, uvec4 words) {
  store_words(table, offset, VECTOR_WIDTH, words);
}
#endif

index_t position_of(uint step) {
  return ((group_index() * STEPS + step) * THREADS + gl_LocalInvocationID.x) * VECTOR_WIDTH;
}

void main() {
  if (position_of(0) >= args.count) return;
  Place places[STEPS];
  UNROLLED(step, STEPS) places[step] = locate(min(position_of(step), args.count - VECTOR_WIDTH));

  uvec4 words[STEPS];
  UNROLLED(step, STEPS) {
#if WRITES_TABLE
    words[step] = load_words(dense, places[step].in_dense, VECTOR_WIDTH);
#else
    words[step] = uvec4(0);
    if (places[step].is_picked)
      words[step] = load_words(table, places[step].in_table, VECTOR_WIDTH);
#endif
  }

  UNROLLED(step, STEPS) {
    if (position_of(step) < args.count) {
#if WRITES_TABLE
      if (places[step].is_picked) store_in_table(places[step].in_table, words[step]);
#else
      store_words(dense, places[step].in_dense, VECTOR_WIDTH, words[step]);
#endif
    }
    keep_refusal(places[0], places[step]);
  }
  report_refusal(places[0]);
}
