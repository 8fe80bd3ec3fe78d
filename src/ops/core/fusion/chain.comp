// A chain by itself. A thread makes a run of RUN neighbouring elements, through the function that
// chain_source.cpp writes.
void main() {
  const index_t first = thread_index() * RUN;
  if (first + RUN <= args.count) {
    T unused[RUN];
    fused_run(first, unused);
    return;
  }
#if RUN > 1
  [[dont_unroll]] for (index_t i = first; i < args.count; ++i) {
    T unused[1];
    fused_run(i, unused);
  }
#endif
}
