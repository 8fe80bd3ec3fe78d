// Sorts short rows with one barrier, where latency matters more than work. A thread takes one pair,
// and counts the pairs of its row that come before it. Rows are padded to 2^span_bits.
#include "ops/sorting/sort/sort_keys.glsl"

shared T keys[THREADS];

void main() {
  const uint thread = gl_LocalInvocationID.x;
  const index_t row = thread_index() >> args.span_bits;
  const uint at = bitfieldExtract(thread, 0, args.span_bits);
  const uint length = uint(args.row_length);
  const KeyIndex own = load_pair(min(row, args.row_count - 1), min(at, length - 1));
  keys[thread] = at < length ? own.key : T_HIGHEST;
  barrier();
  if (row >= args.row_count || at >= length) return;

  uint rank = 0;
  for (uint first = 0; first < length; first += ITEMS) {
    UNROLLED(item, ITEMS) {
      const T key = keys[thread - at + first + item];
      rank += uint(first + item < at ? key <= own.key : key < own.key);
    }
  }
  if (rank < uint(args.top_k)) store_pair(row, rank, own);
}
