// Applies FlexAttention's blocks and functions to one score of `batch` and `query_head`.
#include "ops/attention/flex/blocks.glsl"

index_t mask_head_of(index_t head) {
  return batch % args.mask_batches * args.mask_heads + head % args.mask_heads;
}

#ifdef block_states_DTYPE
// Positions past the end are clamped.
uint state_of_score(index_t query, index_t key) {
  return state_of_block(mask_head_of(query_head),
                        quotient(min(query, args.queries - 1), args.block_queries),
                        quotient(min(key, args.keys - 1), args.block_keys));
}
#endif

// Whether a score that is `wanted` also exists. `&&` would be a branch for each score.
bool counts(bool wanted, index_t query, index_t key) {
  return all(bvec3(wanted, query < args.queries, key < args.keys));
}

// A hidden score is -infinity, and stays so.
float masked_score(float score, uint state, index_t head, index_t query, index_t key) {
  const bool is_asked = state == PARTIAL_BLOCK;
  const bool is_allowed =
      mask_function(int(batch), int(head), int(query), int(key), counts(is_asked, query, key));
  return mix(-INFINITY, score, mix(state == FULL_BLOCK, is_allowed, is_asked));
}

#ifdef HAS_SCORE_FUNCTION
float modified_score(float score, index_t head, index_t query, index_t key) {
  const bool is_shown = score != -INFINITY;
  const float modified = score_function(score, int(batch), int(head), int(query), int(key),
                                        counts(is_shown, query, key));
  return mix(-INFINITY, modified, is_shown);
}
#else
#define modified_score(score, head, query, key) (score)
#endif

#ifdef HAS_GRADIENT_FUNCTION
// The gradient of a masked score, from that of the modified one. Exactly one call for each score
// `scatters` to the gradients of captured tensors.
float score_gradient(float score, float modified_grad, index_t query, index_t key, bool scatters) {
  const bool is_shown = score != -INFINITY;
  const float grad = gradient_function(score, int(batch), int(query_head), int(query), int(key),
                                       modified_grad, counts(scatters && is_shown, query, key));
  return mix(0.0, grad, is_shown);
}
#endif
