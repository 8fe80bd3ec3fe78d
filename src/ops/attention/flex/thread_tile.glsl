// Applies FlexAttention's functions to a thread tile.

// Repeats `visit(i, j)` in the text. A function may be too long for NVIDIA's compiler to unroll a
// loop of it, and the tile would then live in memory.
#define VISIT_1(visit, n) visit((n) / THREAD_COLUMNS, (n) % THREAD_COLUMNS);
#define VISIT_2(visit, n) VISIT_1(visit, n) VISIT_1(visit, n + 1)
#define VISIT_4(visit, n) VISIT_2(visit, n) VISIT_2(visit, n + 2)
#define VISIT_8(visit, n) VISIT_4(visit, n) VISIT_4(visit, n + 4)
#define VISIT_16(visit, n) VISIT_8(visit, n) VISIT_8(visit, n + 8)
#define VISIT_32(visit, n) VISIT_16(visit, n) VISIT_16(visit, n + 16)
#define VISIT_64(visit, n) VISIT_32(visit, n) VISIT_32(visit, n + 32)
#define VISIT_128(visit, n) VISIT_64(visit, n) VISIT_64(visit, n + 64)
#define VISIT_THREAD_TILE(visit) PASTE(VISIT_, THREAD_SCORES)(visit, 0u)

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
#define MASK(i, j) scores[i][j] = masked_score_at(i, j, scores[i][j])
  if ((entry & NEEDS_MASK) != 0) {
    VISIT_THREAD_TILE(MASK)
  }
}

#ifdef HAS_SCORE_FUNCTION
float modified_score_at(uint i, uint j, float score) {
  return modified_score(score, query_head, query_at(i, j), key_at(i, j));
}

void apply_score_function(inout ThreadTile scores) {
#define MODIFY(i, j) scores[i][j] = modified_score_at(i, j, scores[i][j])
  VISIT_THREAD_TILE(MODIFY)
}
#endif
