// Flash-decoding (split-KV attention): a workgroup takes one query of HEADS query heads that share
// a key head, and one split of the keys in use.
//
// THREADS_PER_KEY threads share each key along the head dim. Each such group takes STEPS keys at a
// time, with all their loads in flight, and runs its own online softmax. The groups' results are
// merged at the end: within each subgroup by shuffles, and then through shared memory.
#include "ops/attention/operands.glsl"

#include "ops/attention/key_spans.glsl"

#ifdef IS_FLEX
#include "ops/attention/flex/decoding.glsl"
#endif

const uint KEYS_PER_STEP = THREADS / THREADS_PER_KEY;
const uint SUBGROUPS = THREADS / SUBGROUP_SIZE;

// How many vectors of each query, key or value a thread holds.
const uint THREAD_VECTORS = (HEAD_DIM / VECTOR_WIDTH + THREADS_PER_KEY - 1) / THREADS_PER_KEY;
const uint DIMS = THREAD_VECTORS * THREADS_PER_KEY * VECTOR_WIDTH;

shared float subgroup_accumulators[SUBGROUPS][HEADS][DIMS];
shared float subgroup_row_max[SUBGROUPS][HEADS];
shared float subgroup_row_sum[SUBGROUPS][HEADS];

uvec4 query_vectors[HEADS][THREAD_VECTORS];
float accumulators[HEADS][THREAD_VECTORS][VECTOR_WIDTH];
float row_max[HEADS];
float row_sum[HEADS];

uint dim_of(uint vec) {
  return (vec * THREADS_PER_KEY + local_index() % THREADS_PER_KEY) * VECTOR_WIDTH;
}

void update_row_max(uint head, float new_max) {
  const float factor = shifted_exp(row_max[head], new_max);
  row_max[head] = new_max;
  row_sum[head] *= factor;
  UNROLLED(vec, THREAD_VECTORS) {
    UNROLLED(lane, VECTOR_WIDTH) accumulators[head][vec][lane] *= factor;
  }
}

void process_keys(index_t query, index_t first, index_t end) {
  uvec4 keys[STEPS][THREAD_VECTORS], values[STEPS][THREAD_VECTORS];
  float biases[STEPS];  // heads that go together share their mask
#ifdef IS_FLEX
  uint states[STEPS];
#endif
  UNROLLED(step, STEPS) {
    // Past the end, the last key is read again, and its score is later set to -infinity.
    index_t key = min(first + step * KEYS_PER_STEP, end - 1);
#ifdef IS_FLEX
    states[step] = first + step * KEYS_PER_STEP < end ? state_of_score(query, key) : EMPTY_BLOCK;
    key = states[step] != EMPTY_BLOCK ? key : first_used_key;
#endif
    UNROLLED(vec, THREAD_VECTORS) {
      keys[step][vec] = read_vector(OPERAND_K, key, dim_of(vec));
      values[step][vec] = read_vector(OPERAND_V, key, dim_of(vec));
    }
#ifdef mask_DTYPE
    biases[step] = load(mask, ROW_OFFSET(mask, query_head, query) + key * STRIDE(mask, 3));
#else
    biases[step] = 0;
#endif
  }

  UNROLLED(head, HEADS) {
    float scores[STEPS];
    float new_max = row_max[head];
    UNROLLED(step, STEPS) {
      float dot_product = 0;
      UNROLLED(vec, THREAD_VECTORS) {
        UNROLLED(lane, VECTOR_WIDTH)
          dot_product += lane_of(query_vectors[head][vec], lane) * lane_of(keys[step][vec], lane);
      }
      UNROLLED(level, LOG2(THREADS_PER_KEY))
        dot_product += subgroupShuffleXor(dot_product, 1u << level);
#ifdef IS_FLEX
      const index_t key = first + step * KEYS_PER_STEP;
      const float masked =
          masked_score(dot_product * args.scale, states[step], query_head + head, query, key);
      scores[step] = modified_score(masked, query_head + head, query, key);
#else
      scores[step] =
          first + step * KEYS_PER_STEP < end ? biases[step] + dot_product * args.scale : -INFINITY;
#endif
      new_max = max(new_max, scores[step]);
    }
    update_row_max(head, new_max);

    UNROLLED(step, STEPS) {
      const float probability = shifted_exp(scores[step], row_max[head]);
      row_sum[head] += probability;
      UNROLLED(vec, THREAD_VECTORS) {
        UNROLLED(lane, VECTOR_WIDTH)
          accumulators[head][vec][lane] += probability * lane_of(values[step][vec], lane);
      }
    }
  }
}

float sum_across_keys(float x) {
  UNROLLED(level, LOG2(SUBGROUP_SIZE / THREADS_PER_KEY))
    x += subgroupShuffleXor(x, THREADS_PER_KEY << level);
  return x;
}

// Merges the online softmaxes of this subgroup, and leaves the result in shared memory.
void reduce_subgroup(uint head) {
  update_row_max(head, subgroupMax(row_max[head]));
  const float total = sum_across_keys(row_sum[head]);
  UNROLLED(vec, THREAD_VECTORS) {
    UNROLLED(lane, VECTOR_WIDTH) {
      const float sum = sum_across_keys(accumulators[head][vec][lane]);
      if (gl_SubgroupInvocationID < THREADS_PER_KEY)
        subgroup_accumulators[gl_SubgroupID][head][dim_of(vec) + lane] = sum;
    }
  }
  if (subgroupElect()) {
    subgroup_row_max[gl_SubgroupID][head] = row_max[head];
    subgroup_row_sum[gl_SubgroupID][head] = total;
  }
}

// `dst_row` is query * splits + split.
void store_statistics(uint head, index_t dst_row, float maximum, float total) {
  const index_t row =
      (batch * args.heads + query_head + head) * args.queries * args.splits + dst_row;
#ifdef statistics_DTYPE
  store_vector(statistics, 2 * row, float[2](maximum, total));
#else
  store(logsumexp, row, logsumexp_of(total, maximum));
#endif
}

// Merges the subgroups' results for one element, and stores it.
void store_result(uint head, index_t dst_row, uint dim) {
  float maximum = LOWEST_FINITE, total = 0, sum = 0;
  UNROLLED(i, SUBGROUPS) maximum = max(maximum, subgroup_row_max[i][head]);
  UNROLLED(i, SUBGROUPS) {
    const float factor = shifted_exp(subgroup_row_max[i][head], maximum);
    total += factor * subgroup_row_sum[i][head];
    sum += factor * subgroup_accumulators[i][head][dim];
  }
  store(dst, ROW_OFFSET(dst, query_head + head, dst_row) + dim * STRIDE(dst, 3),
        sum * normaliser_of(total));
  if (dim == 0) store_statistics(head, dst_row, maximum, total);
}

void main() {
  const index_t dst_row = group_index() % (args.queries * args.splits);
  const index_t query = dst_row / args.splits;
  const index_t first_head = group_index() / (args.queries * args.splits) * HEADS;
  select_head(first_head);
  index_t begin = 0, end = args.is_causal != 0 ? min(query + 1, args.keys) : args.keys;
  narrow_to_span(query, 1, begin, end);
#ifdef IS_FLEX
  begin_functions();
  narrow_to_blocks(query, begin, end);
#endif
  UNROLLED(head, HEADS) {
    UNROLLED(vec, THREAD_VECTORS) {
      query_vectors[head][vec] = read_vector(OPERAND_Q, query, dim_of(vec));
      UNROLLED(lane, VECTOR_WIDTH) accumulators[head][vec][lane] = 0;
    }
    row_max[head] = LOWEST_FINITE;
    row_sum[head] = 0;
    ++query_head;
  }
  query_head -= HEADS;

  const index_t steps = (end - begin + KEYS_PER_STEP - 1) / KEYS_PER_STEP;
  const index_t split_length = (steps + args.splits - 1) / args.splits * KEYS_PER_STEP;
  begin += dst_row % args.splits * split_length;
  end = min(begin + split_length, end);
#ifdef statistics_DTYPE
  // The combine step ignores the result of a split whose row sum is 0.
  if (begin >= end) {
    if (local_index() < HEADS) store_statistics(local_index(), dst_row, LOWEST_FINITE, 0);
    return;
  }
#endif
  for (index_t first = begin; first < end; first += STEPS * KEYS_PER_STEP) {
    process_keys(query, first + local_index() / THREADS_PER_KEY, end);
  }
#ifdef IS_FLEX
  finish_functions();
#endif
  UNROLLED(head, HEADS) reduce_subgroup(head);
  barrier();
  for (uint i = local_index(); i < HEADS * DIMS; i += THREADS) {
    if (i % DIMS < args.value_head_dim) store_result(i / DIMS, dst_row, i % DIMS);
  }
}
