// Decides whether a score of the selected batch counts, by its block and by the mask function.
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

bool is_score(index_t query, index_t key) { return query < args.queries && key < args.keys; }

bool is_visible(uint state, index_t head, index_t query, index_t key) {
  const bool is_asked = state == PARTIAL_BLOCK;
  const bool is_allowed =
      mask_function(int(batch), int(head), int(query), int(key), is_asked && is_score(query, key));
  return mix(state == FULL_BLOCK, is_allowed, is_asked);
}

#ifdef HAS_SCORE_FUNCTION
// A hidden score is -infinity, and stays so.
float modified_score(float score, index_t head, index_t query, index_t key) {
  const bool is_shown = score != -INFINITY;
  const float modified = score_function(score, int(batch), int(head), int(query), int(key),
                                        is_shown && is_score(query, key));
  return mix(-INFINITY, modified, is_shown);
}
#endif
