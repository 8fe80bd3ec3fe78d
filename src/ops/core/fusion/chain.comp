// A fused elementwise kernel. A thread computes one vector of VECTOR_WIDTH elements, through the
// function that chain_source.cpp generates.
void main() {
  const index_t first = thread_index() * VECTOR_WIDTH;
  if (first + VECTOR_WIDTH <= args.count) {
    T unused[VECTOR_WIDTH];
    fused_chain(first, unused);
    return;
  }
#if VECTOR_WIDTH > 1
  [[dont_unroll]] for (index_t i = first; i < args.count; ++i) {
    T unused[1];
    fused_chain(i, unused);
  }
#endif
}
