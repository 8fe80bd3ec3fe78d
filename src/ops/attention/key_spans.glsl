// If there are spans, sets `begin` and `end` to the keys that the mask leaves to some of `count`
// queries of the selected head. See key_spans.h.
void narrow_to_span(index_t first_query, uint count, inout index_t begin, inout index_t end) {
#ifdef spans_DTYPE
  const index_t last_block = (min(first_query + count, args.queries) - 1) / QUERIES_PER_SPAN;
  uint first = ~0u, last = 0;
  for (index_t block = first_query / QUERIES_PER_SPAN; block <= last_block; ++block) {
    uint span[2];
    load_vector(spans, ROW_OFFSET(spans, query_head, block), span);
    first = span[0] < span[1] ? min(first, span[0]) : first;
    last = max(last, span[1]);
  }
  begin = min(first, last);
  end = last;
#endif
}
