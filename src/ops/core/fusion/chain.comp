// A chain by itself. A thread makes a run of VECTOR_WIDTH neighbouring elements, through the
// function that chain_source.cpp writes.
void main() {
  const index_t first = thread_index() * VECTOR_WIDTH;
  if (first + VECTOR_WIDTH <= args.count) {
    T unused[VECTOR_WIDTH];
    fused_run(first, unused);
    return;
  }
#if VECTOR_WIDTH > 1
  [[dont_unroll]] for (index_t i = first; i < args.count; ++i) {
    T unused[1];
    fused_run(i, unused);
  }
#endif
}
