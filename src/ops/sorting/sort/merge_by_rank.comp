// A multiway merge: each `ways` neighbouring sorted runs become one, as far as its first `top_k`
// pairs. A pair's place is the number of pairs that come before it, which a binary search in each
// other run finds. A team of 2^team_bits threads shares a pair, and each searches ITEMS runs at
// once.
#include "ops/sorting/sort/sort_keys.glsl"

shared uint ranks[THREADS];

// Of equal keys, those of an earlier run come first.
uint count_before(index_t row, T key, uint first_run, uint own_way, uint first_way) {
  const uint length = uint(args.row_length);
  const uint run_length = args.run_length;
  uint found[ITEMS], ends[ITEMS];
  uint count = 0;
  UNROLLED(item, ITEMS) {
    const uint way = min(first_way + item + uint(first_way + item >= own_way), uint(args.ways));
    found[item] = min((first_run + way) * run_length, length);
    ends[item] = way < args.ways ? min(found[item] + run_length, length) : 0;
    count -= found[item];
  }
  [[dont_unroll]] for (uint step = 1u << findMSB(run_length); step > 0; step >>= 1) {
    T probed[ITEMS];
    UNROLLED(item, ITEMS) probed[item] = load_pair(row, min(found[item] + step, length) - 1).key;
    UNROLLED(item, ITEMS) {
      const bool is_before = first_way + item < own_way ? probed[item] <= key : probed[item] < key;
      found[item] += is_before && found[item] + step <= ends[item] ? step : 0;
    }
  }
  UNROLLED(item, ITEMS) count += found[item];
  return count;
}

void main() {
  // Neighbouring threads take neighbouring pairs, whose searches mostly go the same way.
  const int team_number_bits = findLSB(THREADS) - args.team_bits;
  const uint team = bitfieldExtract(gl_LocalInvocationID.x, 0, team_number_bits);
  const uint member = gl_LocalInvocationID.x >> team_number_bits;
  const index_t number = (group_index() << team_number_bits) + team;
  index_t row = min(number, args.count - 1);
  const uint at = uint(take_remainder(row, args.pairs_per_row));
  const uint run = at / uint(args.run_length);
  const uint merged_run = run / uint(args.ways);
  const uint first_run = merged_run * uint(args.ways);
  const KeyIndex own = load_pair(row, at);

  if (member == 0) ranks[team] = at - run * uint(args.run_length);
  barrier();
  atomicAdd(ranks[team], count_before(row, own.key, first_run, run - first_run, member * ITEMS));
  barrier();
  if (member == 0 && number < args.count && ranks[team] < uint(args.top_k)) {
    store_pair(row, merged_run * uint(args.top_k) + ranks[team], own);
  }
}
