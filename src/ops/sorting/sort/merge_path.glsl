// A tile of entries in shared memory, and the merging of two sorted runs of it.
#include "ops/sorting/sort/sort_keys.glsl"

const uint TILE = THREADS * ITEMS;

shared T tile_keys[TILE];
shared uint tile_positions[TILE];

// Spreads accesses that are ITEMS apart over the 32 banks, and makes any place safe to read.
uint slot_of(uint place) { return (place ^ place / 32 % ITEMS) % TILE; }

T key_at(uint place) { return tile_keys[slot_of(place)]; }
Entry entry_at(uint place) { return Entry(key_at(place), tile_positions[slot_of(place)]); }

void set_entry(uint place, Entry entry) {
  tile_keys[slot_of(place)] = entry.key;
  tile_positions[slot_of(place)] = entry.position;
}

struct Run {
  uint begin;
  uint count;
};

// The ITEMS entries that follow the first `skipped` of the merged runs. Of equal keys, those of `a`
// come first. What lies past the end of both is arbitrary.
void merge(Run a, Run b, uint skipped, out Entry merged[ITEMS]) {
  // Bisects for how many of the skipped entries are from `a`.
  uint low = skipped - min(skipped, b.count);
  uint high = min(skipped, a.count);
  while (low < high) {
    const uint middle = (low + high) / 2;
    if (key_at(a.begin + middle) <= key_at(b.begin + skipped - 1 - middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }

  uint in_a = a.begin + low;
  uint in_b = b.begin + skipped - low;
  T a_key = key_at(in_a);
  T b_key = key_at(in_b);
  UNROLLED(item, ITEMS) {
    const bool takes_a = in_b >= b.begin + b.count || (in_a < a.begin + a.count && a_key <= b_key);
    const uint taken = takes_a ? in_a : in_b;
    merged[item] = Entry(takes_a ? a_key : b_key, tile_positions[slot_of(taken)]);
    const T next = key_at(taken + 1);
    in_a += uint(takes_a);
    in_b += uint(!takes_a);
    a_key = takes_a ? next : a_key;
    b_key = takes_a ? b_key : next;
  }
}
