// Reads the operands of one head, a run of VECTOR_WIDTH elements at a time. Past their ends there
// are zeros.
#include "ops/attention/online_softmax.glsl"

const uint QUERIES = 0, KEYS = 1, VALUES = 2, RESULTS = 3, RESULT_GRADS = 4;

index_t batch, query_head, key_head;

// `number` counts the queries' heads through all batches.
void select_head(index_t number) {
  batch = number / args.heads;
  query_head = number % args.heads;
  key_head = query_head / args.heads_in_group;
}

// The place of a query among the log sums.
index_t query_number(index_t query) {
  return (batch * args.heads + query_head) * args.queries + query;
}

#define STRIDE(b, dim) args.PASTE(b, _strides)[dim]
#define LINE_START(b, head, line) \
  (batch * STRIDE(b, 0) + (head) * STRIDE(b, 1) + (line) * STRIDE(b, 2))

#define RETURN_RUN(b, head, lines, width)                                                    \
  {                                                                                          \
    const index_t start = LINE_START(b, head, line);                                         \
    uvec4 words = uvec4(0);                                                                  \
    if (HAS_RUNS != 0) {                                                                     \
      if (line < lines && place < width) words = load_words(b, start + place, VECTOR_WIDTH); \
      return words;                                                                          \
    }                                                                                        \
    UNROLLED(lane, VECTOR_WIDTH) {                                                           \
      if (line < lines && place + lane < width) {                                            \
        const uint bits = load_words(b, start + (place + lane) * STRIDE(b, 3), 1).x;         \
        words[lane * query_BYTES / 4] |= bits << lane * query_BYTES % 4 * 8;                 \
      }                                                                                      \
    }                                                                                        \
    return words;                                                                            \
  }

// The bits of the run at `place` across the head. `operand` is a constant.
uvec4 read_run(uint operand, index_t line, uint place) {
#ifdef result_DTYPE
  if (operand == RESULTS) RETURN_RUN(result, query_head, args.queries, args.value_width)
#endif
#ifdef result_grad_DTYPE
  if (operand == RESULT_GRADS) RETURN_RUN(result_grad, query_head, args.queries, args.value_width)
#endif
  if (operand == QUERIES) RETURN_RUN(query, query_head, args.queries, args.key_width)
  if (operand == KEYS) RETURN_RUN(key, key_head, args.keys, args.key_width)
  RETURN_RUN(value, key_head, args.keys, args.value_width)
}

float lane_of(uvec4 words, uint lane) { return decode_lane(query, words, lane); }
