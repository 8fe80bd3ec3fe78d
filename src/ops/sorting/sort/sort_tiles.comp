// A workgroup sorts a tile: part of a long row, or several short rows, each padded to a span of
// 2^span_bits. A thread sorts ITEMS entries, and then runs are merged in pairs. Only the first
// `wanted` of a run are kept, so fewer threads work in each round once runs are that long.
#include "ops/sorting/sort/merge_path.glsl"

int row_bits() { return findLSB(TILE) - args.span_bits; }

// The place in the tile that a thread loads and stores. Neighbours follow the order of memory.
uint place_of(uint item) {
  const uint turn = item * THREADS + gl_LocalInvocationID.x;
  if (args.is_across == 0) return turn;
  return bitfieldExtract(turn, 0, row_bits()) << args.span_bits | turn >> row_bits();
}

// Only neighbours swap, which keeps equal keys in order.
void sort_own_entries() {
  const uint first = gl_LocalInvocationID.x * ITEMS;
  Entry own[ITEMS];
  UNROLLED(item, ITEMS) own[item] = entry_at(first + item);
  UNROLLED(pass, ITEMS)
    UNROLLED(item, ITEMS - 1) {
      if (item % 2 == pass % 2 && own[item].key > own[item + 1].key) {
        const Entry later = own[item];
        own[item] = own[item + 1];
        own[item + 1] = later;
      }
    }
  UNROLLED(item, ITEMS) set_entry(first + item, own[item]);
}

void merge_pairs(int run_bits) {
  const uint wanted = args.wanted;
  const int merged_bits = min(run_bits + 1, findMSB(max(wanted, ITEMS) - 1) + 1);
  const uint first = gl_LocalInvocationID.x * ITEMS;
  const uint begin = first >> merged_bits << run_bits + 1;
  const uint skipped = bitfieldExtract(first, 0, merged_bits);
  const uint count = min(1u << run_bits, wanted);
  const bool has_work = begin < TILE && skipped < wanted;
  Entry merged[ITEMS];
  if (has_work) merge(Run(begin, count), Run(begin + (1u << run_bits), count), skipped, merged);
  barrier();
  if (has_work)
    UNROLLED(item, ITEMS) set_entry(begin + skipped + item, merged[item]);
  barrier();
}

void main() {
  index_t first_row = group_index();
  const uint tile = uint(take_remainder(first_row, args.tiles));
  first_row <<= row_bits();
  const uint count = min(uint(args.row_length) - tile * TILE, TILE);

  Entry loaded[ITEMS];
  UNROLLED(item, ITEMS) {
    const index_t row = min(first_row + (place_of(item) >> args.span_bits), args.row_count - 1);
    const uint at = bitfieldExtract(place_of(item), 0, args.span_bits);
    loaded[item] = get(row, tile * TILE + min(at, count - 1));
    // Padding stays behind any real entry with this key, because the sort is stable.
    if (at >= count) loaded[item].key = T_HIGHEST;
  }
  UNROLLED(item, ITEMS) set_entry(place_of(item), loaded[item]);
  barrier();
  sort_own_entries();
  barrier();
  for (int run_bits = findLSB(ITEMS); run_bits < args.span_bits; ++run_bits) merge_pairs(run_bits);

  [[dont_unroll]] for (uint item = 0; item < ITEMS; ++item) {
    const index_t row = first_row + (place_of(item) >> args.span_bits);
    const uint at = bitfieldExtract(place_of(item), 0, args.span_bits);
    if (row < args.row_count && at < min(count, uint(args.wanted))) {
      put(row, tile * args.spacing + at, entry_at(place_of(item)));
    }
  }
}
