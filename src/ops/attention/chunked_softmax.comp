// The step between the GEMMs of chunked attention: turns a chunk's Q K^T into probabilities P, and
// in the backward pass also its dP into dS = P * (dP - delta). A team takes one query. Its first
// pass over the keys is an online softmax, and its second stores the results.
#include "ops/attention/online_softmax.glsl"
#include "ops/attention/keep_bits.glsl"
#include "ops/core/row_mapping/rows.glsl"

// A position in a row is a block of this many keys.
const uint BLOCK = KEYS_PER_PHILOX_BLOCK;

float larger(float a, float b) { return max(a, b); }
vec2 added(vec2 a, vec2 b) { return a + b; }

#define TEAM_FUNCTION max_in_team
#define TEAM_STATE float
#define TEAM_COMBINE larger
#include "ops/core/row_mapping/team_reduce.glsl"

#define TEAM_FUNCTION sums_in_team
#define TEAM_STATE vec2
#define TEAM_COMBINE added
#include "ops/core/row_mapping/team_reduce.glsl"

index_t row_start, head, query, visible_keys;
float block_scores[BLOCK], block_grads[BLOCK];
uint kept;

// The query's index in logsumexp, which also seeds its dropout.
index_t query_index() { return args.first_query_index + head * args.query_index_stride + query; }

#ifdef IS_FLEX
index_t batch, query_head;
float masked_scores[BLOCK];  // before the score function
#include "ops/attention/flex/masking.glsl"

index_t position() { return args.first_query + query; }
#endif

bool is_kept(uint lane) { return (kept >> lane & 1) != 0; }

// The padding at the end of a row was never written, so it is replaced, not multiplied by zero.
void read_block(index_t block) {
  load_vector(scores, row_start + block * BLOCK, block_scores);
#ifdef probability_grads_DTYPE
  load_vector(probability_grads, row_start + block * BLOCK, block_grads);
#endif
  kept = keep_bits(query_index(), block);
  UNROLLED(lane, BLOCK) {
    const index_t key = block * BLOCK + lane;
    float score = block_scores[lane] * args.scale;
#ifdef mask_DTYPE
    score += load(mask, head * args.mask_strides[0] + query * args.mask_strides[1] +
                            min(key, args.keys - 1) * args.mask_strides[2]);
#endif
#ifdef IS_FLEX
    const uint state = key < args.keys ? state_of_score(position(), key) : EMPTY_BLOCK;
    masked_scores[lane] = masked_score(score, state, query_head, position(), key);
    score = modified_score(masked_scores[lane], query_head, position(), key);
#endif
    block_scores[lane] = key < visible_keys ? score : -INFINITY;
#ifdef probability_grads_DTYPE
    block_grads[lane] =
        key < visible_keys && is_kept(lane) ? block_grads[lane] * dropout_scale() : 0;
#else
    block_grads[lane] = 0;
#endif
  }
}

void main() {
  const ThreadWork work = thread_work();
  head = work.row;
  query = take_remainder(head, args.chunk_queries);
  row_start = work.row * args.row_length * BLOCK;
  visible_keys = args.is_causal != 0 ? min(args.first_query + query + 1, args.keys) : args.keys;
#ifdef IS_FLEX
  batch = query_index() / args.queries / args.heads;
  query_head = query_index() / args.queries % args.heads;
  begin_functions();
#endif

  float own_max = LOWEST_FINITE;
  vec2 sums = vec2(0);  // of P (x), and of P * dP (y), before they are normalised
  for (index_t block = work.first; block < args.row_length; block += step_length()) {
    read_block(block);
    float new_max = own_max;
    UNROLLED(lane, BLOCK) new_max = max(new_max, block_scores[lane]);
    sums *= shifted_exp(own_max, new_max);
    own_max = new_max;
    UNROLLED(lane, BLOCK)
      sums += shifted_exp(block_scores[lane], own_max) * vec2(1, block_grads[lane]);
  }
  const float row_max = max_in_team(own_max);
  sums = sums_in_team(sums * shifted_exp(own_max, row_max));
  if (work.is_padding) return;

  const float normaliser = normaliser_of(sums.x);
  float delta = sums.y * normaliser;
#ifdef logsumexp_grad_DTYPE
  delta -= load(logsumexp_grad, query_index()) * MATH_LOG2_E;
#endif
  for (index_t block = work.first; block < args.row_length; block += step_length()) {
    read_block(block);
    float weights[BLOCK];
    UNROLLED(lane, BLOCK) {
      const float probability = shifted_exp(block_scores[lane], row_max) * normaliser;
      weights[lane] = is_kept(lane) ? probability * args.probability_scale : 0;
      block_grads[lane] = probability * (block_grads[lane] - delta);
#ifdef HAS_GRADIENT_FUNCTION
      block_grads[lane] = score_gradient(masked_scores[lane], block_grads[lane], position(),
                                         block * BLOCK + lane, true);
#endif
    }
    store_vector(probabilities, row_start + block * BLOCK, weights);
#ifdef score_grads_DTYPE
    store_vector(score_grads, row_start + block * BLOCK, block_grads);
#endif
  }
#ifdef IS_FLEX
  finish_functions();
#endif
#ifdef max_scores_DTYPE
  if (work.is_leader)
    store(max_scores, query_index(), sums.x == 0 ? -INFINITY : row_max * MATH_LOG2_E);
#endif
#ifdef logsumexp_DTYPE
  if (work.is_leader) store(logsumexp, query_index(), logsumexp_of(sums.x, row_max));
#endif
}
