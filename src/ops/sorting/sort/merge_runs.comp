// A global pass of the merge sort. It merges neighbouring sorted runs that start 2^run_bits apart,
// as far as their first `top_k` pairs. A workgroup makes one tile of the output: a merge path
// search finds which part of each run belongs there, and it merges those in shared memory.
#include "ops/sorting/sort/merge_path.glsl"

// A round of the search is one trip to memory, so it probes 2^PROBE_BITS positions at once.
const int PROBE_BITS = 5;

shared uint partitions[2];

// Finds how many of the first `diagonals` merged pairs come from `a`, for the start and the end of
// a tile.
uvec2 merge_path_search(index_t row, Run a, Run b, uvec2 diagonals) {
  const uint side = gl_LocalInvocationID.x >> PROBE_BITS;
  const uint probe = bitfieldExtract(gl_LocalInvocationID.x, 0, PROBE_BITS);
  const uint own_diagonal = side == 0 ? diagonals.x : diagonals.y;
  uvec2 found = diagonals - min(diagonals, b.count);
  if (side < 2 && probe == 0) partitions[side] = found[side];
  barrier();
  for (int bits = args.run_bits / PROBE_BITS * PROBE_BITS; bits >= 0; bits -= PROBE_BITS) {
    const uint low = side == 0 ? found.x : found.y;
    if (side < 2 && probe > 0 && probe <= min(own_diagonal, a.count) - low >> bits) {
      const uint taken = low + (probe << bits);
      if (load_pair(row, a.begin + taken - 1).key <=
          load_pair(row, b.begin + own_diagonal - taken).key) {
        atomicMax(partitions[side], taken);
      }
    }
    barrier();
    found = uvec2(partitions[0], partitions[1]);
    barrier();
  }
  return found;
}

Run run_from(uint begin) {
  const uint rest = uint(args.row_length) - min(begin, uint(args.row_length));
  return Run(begin, min(rest, min(1u << args.run_bits, uint(args.top_k))));
}

void main() {
  const uint thread = gl_LocalInvocationID.x;
  index_t row = group_index();
  const uint first = uint(take_remainder(row, args.tiles)) * TILE;
  const uint diagonal = bitfieldExtract(first, 0, args.run_bits + 1);
  const Run a = run_from(first - diagonal);
  const Run b = run_from(a.begin + (1u << args.run_bits));
  const uint total = min(a.count + b.count, uint(args.top_k));
  if (diagonal >= total) return;
  const uint count = min(total - diagonal, TILE);

  const uvec2 in_a = merge_path_search(row, a, b, uvec2(diagonal, diagonal + count));
  const uint from_a = in_a.y - in_a.x;
  KeyIndex pairs[ITEMS];
  UNROLLED(item, ITEMS) {
    const uint index = min(item * THREADS + thread, count - 1);
    pairs[item] =
        load_pair(row, index + (index < from_a ? a.begin + in_a.x : b.begin + diagonal - in_a.y));
  }
  UNROLLED(item, ITEMS) set_pair(item * THREADS + thread, pairs[item]);
  barrier();
  merge(Run(0, from_a), Run(from_a, count - from_a), min(thread * ITEMS, count), pairs);
  barrier();
  UNROLLED(item, ITEMS) set_pair(thread * ITEMS + item, pairs[item]);
  barrier();
  for (uint index = thread; index < count; index += THREADS) {
    store_pair(row, first + index, pair_at(index));
  }
}
