// The block sort of the merge sort. A workgroup sorts a tile in shared memory: part of a long row,
// or several short rows, each padded to 2^span_bits. A thread sorts ITEMS pairs, and then
// neighbouring runs are merged. Only the first `top_k` of a run are kept, so fewer threads work in
// each round once runs are that long.
#include "ops/sorting/sort/merge_path.glsl"

int row_bits() { return findLSB(TILE) - args.span_bits; }

// The index in the tile that a thread loads and stores, chosen so that accesses coalesce.
uint tile_index_of(uint item) {
  const uint striped = item * THREADS + gl_LocalInvocationID.x;
  if (args.is_across == 0) return striped;
  return bitfieldExtract(striped, 0, row_bits()) << args.span_bits | striped >> row_bits();
}

// An odd-even transposition sort in registers. Only neighbours swap, which makes it stable.
void odd_even_sort() {
  const uint first = gl_LocalInvocationID.x * ITEMS;
  KeyIndex own[ITEMS];
  UNROLLED(item, ITEMS) own[item] = pair_at(first + item);
  UNROLLED(pass, ITEMS)
    UNROLLED(item, ITEMS - 1) {
      if (item % 2 == pass % 2 && own[item].key > own[item + 1].key) {
        const KeyIndex later = own[item];
        own[item] = own[item + 1];
        own[item + 1] = later;
      }
    }
  UNROLLED(item, ITEMS) set_pair(first + item, own[item]);
}

void merge_neighbouring_runs(int run_bits) {
  const uint top_k = args.top_k;
  const int merged_bits = min(run_bits + 1, findMSB(max(top_k, ITEMS) - 1) + 1);
  const uint first = gl_LocalInvocationID.x * ITEMS;
  const uint begin = first >> merged_bits << run_bits + 1;
  const uint diagonal = bitfieldExtract(first, 0, merged_bits);
  const uint count = min(1u << run_bits, top_k);
  const bool has_work = begin < TILE && diagonal < top_k;
  KeyIndex merged[ITEMS];
  if (has_work) merge(Run(begin, count), Run(begin + (1u << run_bits), count), diagonal, merged);
  barrier();
  if (has_work)
    UNROLLED(item, ITEMS) set_pair(begin + diagonal + item, merged[item]);
  barrier();
}

void main() {
  index_t first_row = group_index();
  const uint tile = uint(take_remainder(first_row, args.tiles));
  first_row <<= row_bits();
  const uint count = min(uint(args.row_length) - tile * TILE, TILE);

  KeyIndex loaded[ITEMS];
  UNROLLED(item, ITEMS) {
    const index_t row =
        min(first_row + (tile_index_of(item) >> args.span_bits), args.row_count - 1);
    const uint at = bitfieldExtract(tile_index_of(item), 0, args.span_bits);
    loaded[item] = load_pair(row, tile * TILE + min(at, count - 1));
    // Padding stays behind any real element with this key, because the sort is stable.
    if (at >= count) loaded[item].key = T_HIGHEST;
  }
  UNROLLED(item, ITEMS) set_pair(tile_index_of(item), loaded[item]);
  barrier();
  odd_even_sort();
  barrier();
  for (int run_bits = findLSB(ITEMS); run_bits < args.span_bits; ++run_bits) {
    merge_neighbouring_runs(run_bits);
  }

  [[dont_unroll]] for (uint item = 0; item < ITEMS; ++item) {
    const index_t row = first_row + (tile_index_of(item) >> args.span_bits);
    const uint at = bitfieldExtract(tile_index_of(item), 0, args.span_bits);
    if (row < args.row_count && at < min(count, uint(args.top_k))) {
      store_pair(row, tile * args.spacing + at, pair_at(tile_index_of(item)));
    }
  }
}
