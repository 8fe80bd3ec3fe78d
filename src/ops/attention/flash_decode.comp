// Attention for one query, over one split of the keys. A TEAM of threads shares each key, and takes
// STEPS keys at a time with all of their loads in flight. Teams keep softmaxes of their own, which
// are joined at the end: within each subgroup, and then through shared memory.
#include "ops/attention/operands.glsl"

const uint TEAMS = THREADS / TEAM;
const uint SUBGROUPS = THREADS / SUBGROUP_SIZE;
const uint RUNS = (WIDTH / VECTOR_WIDTH + TEAM - 1) / TEAM;  // of a line, for each thread
const uint STEPS = clamp(RUNS_IN_FLIGHT / RUNS, 1u, 4u);

shared float subgroup_sums[SUBGROUPS][RUNS * TEAM * VECTOR_WIDTH];
shared float subgroup_peaks[SUBGROUPS];
shared float subgroup_totals[SUBGROUPS];

uvec4 own_query[RUNS];
float sums[RUNS][VECTOR_WIDTH];
float peak = LOWEST_FINITE;
float total = 0;

uint place_of(uint run) { return (run * TEAM + local_index() % TEAM) * VECTOR_WIDTH; }

void raise_peak(float higher) {
  const float factor = weight_of(peak, higher);
  peak = higher;
  total *= factor;
  UNROLLED(run, RUNS) {
    UNROLLED(lane, VECTOR_WIDTH) sums[run][lane] *= factor;
  }
}

void add_keys(index_t query, index_t first, index_t end) {
  uvec4 keys[STEPS][RUNS], values[STEPS][RUNS];
  float scores[STEPS];
  UNROLLED(step, STEPS) {
    // Past the end, the last key is read again and given no weight.
    const index_t key = min(first + step * TEAMS, end - 1);
    UNROLLED(run, RUNS) {
      keys[step][run] = read_run(KEYS, key, place_of(run));
      values[step][run] = read_run(VALUES, key, place_of(run));
    }
#ifdef mask_DTYPE
    scores[step] = load(mask, LINE_START(mask, query_head, query) + key * STRIDE(mask, 3));
#else
    scores[step] = 0;
#endif
  }

  float highest = peak;
  UNROLLED(step, STEPS) {
    float product = 0;
    UNROLLED(run, RUNS) {
      UNROLLED(lane, VECTOR_WIDTH)
        product += lane_of(own_query[run], lane) * lane_of(keys[step][run], lane);
    }
    [[unroll]] for (uint bit = 1; bit < TEAM; bit *= 2)
      product += subgroupShuffleXor(product, bit);
    scores[step] = first + step * TEAMS < end ? scores[step] + product * args.scale : -INFINITY;
    highest = max(highest, scores[step]);
  }
  raise_peak(highest);

  UNROLLED(step, STEPS) {
    const float weight = weight_of(scores[step], peak);
    total += weight;
    UNROLLED(run, RUNS) {
      UNROLLED(lane, VECTOR_WIDTH) sums[run][lane] += weight * lane_of(values[step][run], lane);
    }
  }
}

float across_teams(float x) {
  [[unroll]] for (uint bit = TEAM; bit < SUBGROUP_SIZE; bit *= 2)
    x += subgroupShuffleXor(x, bit);
  return x;
}

void share_subgroup() {
  raise_peak(subgroupMax(peak));
  total = across_teams(total);
  UNROLLED(run, RUNS) {
    UNROLLED(lane, VECTOR_WIDTH) {
      const float sum = across_teams(sums[run][lane]);
      if (gl_SubgroupInvocationID < TEAM) subgroup_sums[gl_SubgroupID][place_of(run) + lane] = sum;
    }
  }
  if (subgroupElect()) {
    subgroup_peaks[gl_SubgroupID] = peak;
    subgroup_totals[gl_SubgroupID] = total;
  }
}

// `line` is the query, or with splits counts each split of each query.
void store_result(index_t line) {
  float factors[SUBGROUPS];
  UNROLLED(i, SUBGROUPS) peak = max(peak, subgroup_peaks[i]);
  total = 0;
  UNROLLED(i, SUBGROUPS) {
    factors[i] = weight_of(subgroup_peaks[i], peak);
    total += factors[i] * subgroup_totals[i];
  }
  for (uint place = local_index(); place < args.value_width; place += THREADS) {
    float sum = 0;
    UNROLLED(i, SUBGROUPS) sum += factors[i] * subgroup_sums[i][place];
    store(dst, LINE_START(dst, query_head, line) + place * STRIDE(dst, 3),
          sum * normaliser_of(total));
  }
  if (local_index() != 0) return;
#ifdef statistics_DTYPE
  store_vector(statistics, 2 * group_index(), float[2](peak, total));
#else
  store(logsumexp, group_index(), log_sum_of(total, peak));
#endif
}

void main() {
  const index_t line = group_index() % (args.queries * args.splits);
  const index_t query = line / args.splits;
  select_head(group_index() / (args.queries * args.splits));
  UNROLLED(run, RUNS) {
    own_query[run] = read_run(QUERIES, query, place_of(run));
    UNROLLED(lane, VECTOR_WIDTH) sums[run][lane] = 0;
  }

  const index_t begin = line % args.splits * args.split_length;
  const index_t visible = args.is_causal != 0 ? min(query + 1, args.keys) : args.keys;
  const index_t end = min(begin + args.split_length, visible);
  for (index_t first = begin; first < end; first += STEPS * TEAMS) {
    add_keys(query, first + local_index() / TEAM, end);
  }
  share_subgroup();
  barrier();
  store_result(line);
}
