// Applies FlexAttention's functions to a thread tile.

index_t query_at(uint i, uint j) { return first_query() + query_and_key(i, j).x; }
index_t key_at(uint i, uint j) { return first_key() + query_and_key(i, j).y; }

float masked_score_at(uint i, uint j, float score) {
#ifdef block_states_DTYPE
  const uint state = state_of_score(query_at(i, j), key_at(i, j));
#else
  const uint state = PARTIAL_BLOCK;
#endif
  return masked_score(score, state, query_head, query_at(i, j), key_at(i, j));
}

void apply_mask_function(inout ThreadTile scores) {
  if ((entry & NEEDS_MASK) != 0) {
    FOR_THREAD_TILE(i, j) scores[i][j] = masked_score_at(i, j, scores[i][j]);
  }
}

#ifdef HAS_SCORE_FUNCTION
float modified_score_at(uint i, uint j, float score) {
  return modified_score(score, query_head, query_at(i, j), key_at(i, j));
}

void apply_score_function(inout ThreadTile scores) {
  FOR_THREAD_TILE(i, j) scores[i][j] = modified_score_at(i, j, scores[i][j]);
}
#endif
