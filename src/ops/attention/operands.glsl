// Loads Q, K and V of one attention head, and in the backward pass the output O and its gradient
// dO, as vectors of VECTOR_WIDTH elements along the head dim. Out-of-range elements read as zero.
#include "ops/attention/online_softmax.glsl"

const uint OPERAND_Q = 0, OPERAND_K = 1, OPERAND_V = 2, OPERAND_O = 3, OPERAND_DO = 4;

index_t batch, query_head, key_head;

// `index` is batch * heads + query head. In grouped-query attention (GQA), gqa_group_size
// neighbouring query heads share one key and value head.
void select_head(index_t index) {
  batch = index / args.heads;
  query_head = index % args.heads;
  key_head = query_head / args.gqa_group_size;
}

// A query's index in contiguous (batch, head, query) arrays, such as logsumexp.
index_t query_index(index_t query) {
  return (batch * args.heads + query_head) * args.queries + query;
}

#define STRIDE(b, axis) args.PASTE(b, _strides)[axis]
#define ROW_OFFSET(b, head, position) \
  (batch * STRIDE(b, 0) + (head) * STRIDE(b, 1) + (position) * STRIDE(b, 2))

#define RETURN_VECTOR(b, head, seq_len, head_dim)                                                 \
  {                                                                                               \
    const index_t start = ROW_OFFSET(b, head, position);                                          \
    uvec4 words = uvec4(0);                                                                       \
    if (IS_VECTORIZED != 0) {                                                                     \
      if (position < seq_len && dim < head_dim) words = load_words(b, start + dim, VECTOR_WIDTH); \
      return words;                                                                               \
    }                                                                                             \
    UNROLLED(lane, VECTOR_WIDTH) {                                                                \
      if (position < seq_len && dim + lane < head_dim) {                                          \
        const uint bits = load_words(b, start + (dim + lane) * STRIDE(b, 3), 1).x;                \
        words[lane * query_BYTES / 4] |= bits << lane * query_BYTES % 4 * 8;                      \
      }                                                                                           \
    }                                                                                             \
    return words;                                                                                 \
  }

// Returns the raw bits of the vector that starts at `dim` of one sequence position; lane_of()
// decodes them. `operand` must be a constant, so that the branches fold away.
uvec4 read_vector(uint operand, index_t position, uint dim) {
#ifdef result_DTYPE
  if (operand == OPERAND_O) RETURN_VECTOR(result, query_head, args.queries, args.value_head_dim)
#endif
#ifdef result_grad_DTYPE
  if (operand == OPERAND_DO)
    RETURN_VECTOR(result_grad, query_head, args.queries, args.value_head_dim)
#endif
  if (operand == OPERAND_Q) RETURN_VECTOR(query, query_head, args.queries, args.key_head_dim)
  if (operand == OPERAND_K) RETURN_VECTOR(key, key_head, args.keys, args.key_head_dim)
  RETURN_VECTOR(value, key_head, args.keys, args.value_head_dim)
}

float lane_of(uvec4 words, uint lane) { return decode_lane(query, words, lane); }
