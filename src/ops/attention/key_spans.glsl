// Narrows a loop to what the mask leaves in use, for the selected head. See key_spans.h. Without
// spans, these functions do nothing.

// The part of the narrowed loop in which the mask is all zeros.
uint clear_begin = 0, clear_end = 0;

#ifdef spans_DTYPE
uvec4 span_of(index_t block) {
  uint span[4];
  load_vector(spans, ROW_OFFSET(spans, query_head, block), span);
  return uvec4(span[0], span[1], span[2], span[3]);
}
#endif

// Sets `begin` and `end` to the keys that some of `count` queries see.
void narrow_to_span(index_t first_query, uint count, inout index_t begin, inout index_t end) {
#ifdef spans_DTYPE
  const index_t last_block = (min(first_query + count, args.queries) - 1) / QUERIES_PER_SPAN;
  uint first = ~0u, last = 0;
  clear_begin = 0;
  clear_end = ~0u;
  for (index_t block = first_query / QUERIES_PER_SPAN; block <= last_block; ++block) {
    const uvec4 span = span_of(block);
    first = span.x < span.y ? min(first, span.x) : first;
    last = max(last, span.y);
    clear_begin = max(clear_begin, span.z);
    clear_end = min(clear_end, span.w);
  }
  begin = min(first, last);
  end = last;
#endif
}

// Sets `begin` and `end` to the queries that see some of `count` keys.
void narrow_to_queries(index_t first_key, uint count, inout index_t begin, inout index_t end) {
#ifdef spans_DTYPE
  const index_t end_key = min(first_key + count, args.keys);
  begin = end = 0;
  clear_begin = clear_end = 0;
  for (uint query = 0; query < args.queries; query += QUERIES_PER_SPAN) {
    const uvec4 span = span_of(query / QUERIES_PER_SPAN);
    const uint next = uint(min(query + QUERIES_PER_SPAN, args.queries));
    const bool sees = span.x < end_key && span.y > first_key;
    begin = sees && end == 0 ? query : begin;
    end = sees ? next : end;
    const bool is_clear = span.z <= first_key && span.w >= end_key;
    clear_begin = is_clear && clear_end != query ? query : clear_begin;
    clear_end = is_clear ? next : clear_end;
  }
#endif
}
