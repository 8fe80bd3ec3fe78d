// Merges pairs of sorted runs that start 2^run_bits apart, as far as the first `wanted` entries. A
// workgroup makes one tile: it finds which part of each run belongs there, and merges those parts
// in shared memory.
#include "ops/sorting/sort/merge_path.glsl"

// A round of the search is one trip to memory, so it tries many places at once.
const int PROBE_BITS = 5;

shared uint splits[2];

// How many of the first `ranks` merged entries are from `a`, for the start and the end of a tile.
uvec2 find_splits(index_t row, Run a, Run b, uvec2 ranks) {
  const uint side = gl_LocalInvocationID.x >> PROBE_BITS;
  const uint probe = bitfieldExtract(gl_LocalInvocationID.x, 0, PROBE_BITS);
  const uint rank = side == 0 ? ranks.x : ranks.y;
  uvec2 found = ranks - min(ranks, b.count);
  if (side < 2 && probe == 0) splits[side] = found[side];
  barrier();
  for (int bits = args.run_bits / PROBE_BITS * PROBE_BITS; bits >= 0; bits -= PROBE_BITS) {
    const uint low = side == 0 ? found.x : found.y;
    if (side < 2 && probe > 0 && probe <= min(rank, a.count) - low >> bits) {
      const uint taken = low + (probe << bits);
      if (get(row, a.begin + taken - 1).key <= get(row, b.begin + rank - taken).key) {
        atomicMax(splits[side], taken);
      }
    }
    barrier();
    found = uvec2(splits[0], splits[1]);
    barrier();
  }
  return found;
}

Run run_from(uint begin) {
  const uint rest = uint(args.row_length) - min(begin, uint(args.row_length));
  return Run(begin, min(rest, min(1u << args.run_bits, uint(args.wanted))));
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  index_t row = group_index();
  const uint first = uint(take_remainder(row, args.tiles)) * TILE;
  const uint skipped = bitfieldExtract(first, 0, args.run_bits + 1);
  const Run a = run_from(first - skipped);
  const Run b = run_from(a.begin + (1u << args.run_bits));
  const uint total = min(a.count + b.count, uint(args.wanted));
  if (skipped >= total) return;
  const uint count = min(total - skipped, TILE);

  const uvec2 in_a = find_splits(row, a, b, uvec2(skipped, skipped + count));
  const uint from_a = in_a.y - in_a.x;
  Entry entries[ITEMS];
  UNROLLED(item, ITEMS) {
    const uint place = min(item * THREADS + thread, count - 1);
    entries[item] =
        get(row, place + (place < from_a ? a.begin + in_a.x : b.begin + skipped - in_a.y));
  }
  UNROLLED(item, ITEMS) set_entry(item * THREADS + thread, entries[item]);
  barrier();
  merge(Run(0, from_a), Run(from_a, count - from_a), min(thread * ITEMS, count), entries);
  barrier();
  UNROLLED(item, ITEMS) set_entry(thread * ITEMS + item, entries[item]);
  barrier();
  for (uint place = thread; place < count; place += THREADS) {
    put(row, first + place, entry_at(place));
  }
}
