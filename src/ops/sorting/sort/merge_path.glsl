// A tile of key-index pairs in shared memory, and the merge of two sorted runs in it by merge path.
#include "ops/sorting/sort/sort_keys.glsl"

const uint TILE = THREADS * ITEMS;

shared T tile_keys[TILE];
shared uint tile_positions[TILE];

// An XOR swizzle, so that accesses ITEMS apart have no conflicts among 32 banks. It also wraps,
// which makes any index safe to read.
uint swizzled(uint index) { return (index ^ index / 32 % ITEMS) % TILE; }

T key_at(uint index) { return tile_keys[swizzled(index)]; }
KeyIndex pair_at(uint index) { return KeyIndex(key_at(index), tile_positions[swizzled(index)]); }

void set_pair(uint index, KeyIndex pair) {
  tile_keys[swizzled(index)] = pair.key;
  tile_positions[swizzled(index)] = pair.position;
}

struct Run {
  uint begin;
  uint count;
};

// Gives the ITEMS pairs that follow the first `diagonal` of the merged runs. Of equal keys, those
// of `a` come first. What lies past the end of both is arbitrary.
void merge(Run a, Run b, uint diagonal, out KeyIndex merged[ITEMS]) {
  // A binary search along the diagonal finds how many of the earlier pairs are from `a`.
  uint low = diagonal - min(diagonal, b.count);
  uint high = min(diagonal, a.count);
  while (low < high) {
    const uint middle = (low + high) / 2;
    if (key_at(a.begin + middle) <= key_at(b.begin + diagonal - 1 - middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }

  uint in_a = a.begin + low;
  uint in_b = b.begin + diagonal - low;
  T a_key = key_at(in_a);
  T b_key = key_at(in_b);
  UNROLLED(item, ITEMS) {
    const bool takes_a = in_b >= b.begin + b.count || (in_a < a.begin + a.count && a_key <= b_key);
    const uint taken = takes_a ? in_a : in_b;
    merged[item] = KeyIndex(takes_a ? a_key : b_key, tile_positions[swizzled(taken)]);
    const T next = key_at(taken + 1);
    in_a += uint(takes_a);
    in_b += uint(!takes_a);
    a_key = takes_a ? next : a_key;
    b_key = takes_a ? b_key : next;
  }
}
